"""Carrying out the plan.

Publishing has rounds of its own, so that no change waits behind hundreds of status writes.
"""

import logging
import time
from datetime import UTC, datetime

from saar_operator._autoscaler import ASK_SECONDS, Autoscaler
from saar_operator._pool_runner import COST_HEAD_START_SECONDS as COST_HEAD_START_SECONDS
from saar_operator._pool_runner import PoolRunner
from saar_operator._teams import Teams
from saar_operator.applier import Applier
from saar_operator.observe import observe
from saar_operator.plan._publish import publication
from saar_operator.plan._publish.routing import Routing, plan_routing
from saar_operator.plan._status.statuses import Evidence, plan_statuses
from saar_operator.plan._verdicts import NOT_APPLIED, PENDING
from saar_operator.plan.snapshot import Snapshot
from saar_operator.rounds import Rounds
from saar_operator.routers import Routers
from saar_operator.status_writer import StatusWriter
from saar_router.cluster._contract.report import Traffic
from saar_router.cluster._kube.api import Api, ApiError
from saar_router.cluster._kube.kinds import Object

log = logging.getLogger(__name__)

REPUBLISH_SECONDS = 300

_PASSING_REASONS = {PENDING.reason, NOT_APPLIED.reason, "RouterUnreachable", "Loading"}


class Reconciler:
    def __init__(
        self,
        api: Api,
        routers: Routers,
        vllm_image: str,
        traffic_seconds: float,
        *,
        ipv6: bool = False,
    ) -> None:
        self._api = api
        self._routers = routers
        self._traffic_seconds = traffic_seconds
        self._traffic_due = 0.0
        self._had_routers = False
        self._applier = Applier(api)
        self._pools = PoolRunner(api, self._applier, routers, vllm_image, ipv6)
        self._status_writer = StatusWriter(api)
        self.publishing = Rounds(self._publish, REPUBLISH_SECONDS, rest=0.2)
        self.tending = Rounds(self._tend, traffic_seconds, rest=0.5)
        self._autoscaler = Autoscaler(routers, self.tending.wake)
        self.scaling = Rounds(self._autoscaler.watch, ASK_SECONDS, rest=ASK_SECONDS)
        self._teams = Teams(api, self.publishing.wake)

    async def _observe(self) -> Snapshot:
        return self._teams.added_to(await observe(self._api), self._status_writer.forbidden)

    async def _publish(self) -> bool:
        snapshot = await self._observe()
        published = True
        for manifest, live in self._unpublished(plan_routing(snapshot), snapshot):
            try:
                await self._applier.apply(manifest, live)
            except ApiError as error:
                # Routers hold back only the pools whose keys have not arrived.
                log.warning("Will try %s again: %s", manifest["metadata"]["name"], error)
                published = False
        if published:  # Tending wakes publishing in turn, which would leave no pause between tries.
            self.tending.wake()
        return published

    def _unpublished(
        self, routing: Routing, snapshot: Snapshot
    ) -> list[tuple[Object, Object | None]]:
        if publication.router_deployments(snapshot):
            self._had_routers = True
        elif self._had_routers:
            return []  # An uninstall: what is written now would have no owner, and stay behind.
        pairs = [
            (publication.pool_keys(routing, snapshot), snapshot.pool_keys),
            (publication.routing_map(routing, snapshot), snapshot.routing_map),
        ]
        return [pair for pair in pairs if not self._applier.is_current(*pair)]

    async def _tend(self) -> bool:
        snapshot = await self._observe()
        routing = plan_routing(snapshot)
        if self._unpublished(routing, snapshot):
            self.publishing.wake()
        scales = await self._autoscaler.scales(routing, snapshot)
        workloads = await self._pools.run(routing, snapshot, scales)
        reports = await self._routers.reports(snapshot.router_pods)
        traffic = await self._traffic(snapshot)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        found = Evidence(snapshot, routing, workloads, reports, traffic, now, scales)
        planned = list(plan_statuses(found))
        reasons = {each["reason"] for _, status in planned for each in status["conditions"]}
        written = await self._status_writer.write(planned, now, snapshot.teams)
        return written and not reasons & _PASSING_REASONS

    async def _traffic(self, snapshot: Snapshot) -> Traffic | None:
        if time.monotonic() < self._traffic_due:
            return None
        traffic = await self._routers.traffic(snapshot.router_pods)
        self._traffic_due = time.monotonic() + self._traffic_seconds
        return traffic
