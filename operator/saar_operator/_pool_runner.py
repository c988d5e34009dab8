"""Applying and deleting what the plan wants for each pool."""

import asyncio
import logging
from collections.abc import Mapping
from http import HTTPStatus

from saar_operator.applier import Applier
from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._scaling.courses import Scale, with_count
from saar_operator.plan._verdicts import NOT_APPLIED, Fault, Verdict
from saar_operator.plan._workloads.scale_down import (
    DELETION_COST,
    deletion_costs,
    removes_some_replicas,
)
from saar_operator.plan._workloads.workloads import leftovers, wanted_objects
from saar_operator.plan.snapshot import Snapshot
from saar_operator.routers import Routers
from saar_router.cluster._kube.api import Api, ApiError
from saar_router.cluster._kube.kinds import DEPLOYMENT, MODEL_POOL, POD, Kind, Object
from saar_router.resources._kinds import Key
from saar_router.resources.pool import ModelPool

log = logging.getLogger(__name__)

COST_HEAD_START_SECONDS = 0.3
POOLS_AT_ONCE = 4

# Server-side apply answers 500 to a field of the wrong type.
_REFUSALS = (400, 403, 422, 500)


class PoolRunner:
    """Whatever goes wrong with one pool is that pool's verdict, and holds up no other."""

    def __init__(
        self, api: Api, applier: Applier, routers: Routers, vllm_image: str, ipv6: bool
    ) -> None:
        self._api = api
        self._applier = applier
        self._routers = routers
        self._vllm_image = vllm_image
        self._ipv6 = ipv6
        self._slots = asyncio.Semaphore(POOLS_AT_ONCE)

    async def run(
        self, routing: Routing, snapshot: Snapshot, scales: Mapping[str, Scale]
    ) -> dict[str, Object | Verdict | None]:
        """Returns each pool's Deployment, or why its objects could not be applied."""
        runs = (
            self._run_pool(name, routing, snapshot, scales.get(name)) for name in snapshot.pools
        )
        return dict(zip(snapshot.pools, await asyncio.gather(*runs), strict=True))

    async def _run_pool(
        self, name: str, routing: Routing, snapshot: Snapshot, scale: Scale | None
    ) -> Object | Verdict | None:
        if Key(MODEL_POOL.name, name) in routing.refusals:
            return None
        try:
            async with self._slots:
                return await self._carry_out(with_count(routing.pools[name], scale), snapshot)
        except Fault as fault:
            return fault.verdict
        except ApiError as error:
            if error.status in _REFUSALS:
                return Verdict(False, "WorkloadRefused", str(error))
            log.warning("Will try ModelPool %s again: %s", name, error)
            return NOT_APPLIED._replace(message=f"{NOT_APPLIED.message}: {error}")
        except Exception:
            log.exception("Will try ModelPool %s again", name)
            return NOT_APPLIED._replace(message=f"{NOT_APPLIED.message}: see its log")

    async def _carry_out(self, pool: ModelPool, snapshot: Snapshot) -> Object | None:
        wanted = wanted_objects(pool, snapshot, self._vllm_image, ipv6=self._ipv6)
        applied = {}
        for manifest in wanted:
            live = snapshot.namesakes(manifest["metadata"]["name"]).get(manifest["kind"])
            if removes_some_replicas(manifest, live):
                await self._rank_replicas(pool.name, snapshot)
            applied[manifest["kind"]] = await self._applier.apply(manifest, live)
        for item in leftovers(pool.name, snapshot, wanted):
            await self._delete(item)
        return applied.get(DEPLOYMENT.name)

    async def _delete(self, item: Object) -> None:
        try:
            await self._api.delete(Kind(item["apiVersion"], item["kind"]), item["metadata"])
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise

    async def _rank_replicas(self, pool: str, snapshot: Snapshot) -> None:
        reports = await self._routers.reports(snapshot.router_pods, pool=pool)
        answers = list(filter(None, reports))
        for pod, cost in deletion_costs(snapshot.pods_of(pool), answers):
            try:
                await self._api.annotate(POD, pod, {DELETION_COST: cost})
            except ApiError as error:
                log.warning("Scaling %s down without a deletion cost on %s: %s", pool, pod, error)
        # The ReplicaSet controller learns of the costs and of the new count by separate watches.
        await asyncio.sleep(COST_HEAD_START_SECONDS)
