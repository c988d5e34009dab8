"""Asks the routers what the autoscaled pools need, and wakes a round for each change."""

import logging
import time
from collections.abc import Callable

from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._scaling.courses import Scale, autoscaled_pools, plan_scales
from saar_operator.plan.snapshot import Snapshot
from saar_operator.routers import Routers
from saar_router.resources.pool import ModelPool

log = logging.getLogger(__name__)

ASK_SECONDS = 1


class Autoscaler:
    """It reads nothing from the API server: every change to a pod or a pool brings a round."""

    def __init__(self, routers: Routers, on_change: Callable[[], None]) -> None:
        self._routers = routers
        self._on_change = on_change
        self._pools: list[ModelPool] = []
        self._snapshot = Snapshot()
        self._scales: dict[str, Scale] = {}

    async def scales(self, routing: Routing, snapshot: Snapshot) -> dict[str, Scale]:
        """For a round, by the pool's name."""
        pools = self._pools = autoscaled_pools(routing, snapshot)
        self._snapshot = snapshot
        await self._steer()
        return {pool.name: self._scales[pool.metadata.uid or ""] for pool in pools}

    async def watch(self) -> bool:
        if await self._steer():
            self._on_change()
        return True

    async def _steer(self) -> bool:
        """Whether any pool's count or status should change."""
        reports = await self._routers.needs(self._snapshot.router_pods) if self._pools else []
        before = self._scales
        self._scales = plan_scales(
            before, self._pools, self._snapshot, reports, time.monotonic(), time.time()
        )
        has_changed = False
        for pool in self._pools:
            uid = pool.metadata.uid or ""
            if uid in before and before[uid].shown != self._scales[uid].shown:
                log.info("ModelPool %s: %s", pool.name, self._scales[uid].verdict.message)
                has_changed = True
        return has_changed
