"""Carrying out the plan.

Publishing has rounds of its own, so that no change waits behind hundreds of status writes.
"""

import asyncio
import logging
import time
from datetime import UTC, datetime

from saar_operator.applier import Applier
from saar_operator.observe import observe
from saar_operator.plan._publish import publication
from saar_operator.plan._publish.routing import Routing, plan_routing
from saar_operator.plan._status.conditions import Fault, Verdict
from saar_operator.plan._status.decision_status import decision_status
from saar_operator.plan._status.pool_status import pool_status
from saar_operator.plan._status.traffic import decision_traffic, pool_traffic
from saar_operator.plan._workloads import workloads
from saar_operator.plan.snapshot import Snapshot
from saar_operator.rounds import Rounds
from saar_operator.routers import Routers
from saar_operator.status import Status
from saar_operator.status_writer import StatusWriter
from saar_router.cluster._contract.report import Traffic
from saar_router.cluster._contract.routing_map import Key
from saar_router.cluster._kube.api import Api, ApiError
from saar_router.cluster._kube.kinds import POD, Kind, Object
from saar_router.resources.pool import ModelPool

log = logging.getLogger(__name__)

REPUBLISH_SECONDS = 300
COST_HEAD_START_SECONDS = 0.3

# Server-side apply answers 500 to a field of the wrong type.
_REFUSALS = (400, 403, 422, 500)
_PASSING_REASONS = {"Pending", "RouterUnreachable"}


class Reconciler:
    def __init__(self, api: Api, routers: Routers, vllm_image: str, traffic_seconds: float) -> None:
        self._api = api
        self._routers = routers
        self._vllm_image = vllm_image
        self._traffic_seconds = traffic_seconds
        self._traffic_due = 0.0
        self._had_routers = False
        self._applier = Applier(api)
        self._status_writer = StatusWriter(api)
        self.publishing = Rounds(self._publish, REPUBLISH_SECONDS, rest=0.2)
        self.tending = Rounds(self._tend, traffic_seconds, rest=0.5)

    async def _publish(self) -> bool:
        snapshot = await observe(self._api)
        for manifest, live in self._unpublished(plan_routing(snapshot), snapshot):
            await self._applier.apply(manifest, live)
        self.tending.wake()
        return True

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
        snapshot = await observe(self._api)
        routing = plan_routing(snapshot)
        if self._unpublished(routing, snapshot):
            self.publishing.wake()
        applied = {name: await self._run_pool(name, routing, snapshot) for name in snapshot.pools}
        reports = await self._routers.reports(snapshot.router_pods)
        answers = list(filter(None, reports))
        traffic = await self._traffic(snapshot)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        planned = []
        for name, item in snapshot.pools.items():
            pods = snapshot.pods_ever_of(name)
            status = pool_status(item, routing, applied[name], pods, answers, now)
            planned.append((item, _with_traffic(status, item, traffic)))
        for item in snapshot.decisions.values():
            decided = decision_status(item, routing, snapshot, reports, now)
            planned.append((item, _with_traffic(decided, item, traffic)))
        reasons = {each["reason"] for _, status in planned for each in status["conditions"]}
        return await self._status_writer.write(planned, now) and not reasons & _PASSING_REASONS

    async def _traffic(self, snapshot: Snapshot) -> Traffic | None:
        if time.monotonic() < self._traffic_due:
            return None
        traffic = await self._routers.traffic(snapshot.router_pods)
        self._traffic_due = time.monotonic() + self._traffic_seconds
        return traffic

    async def _run_pool(
        self, name: str, routing: Routing, snapshot: Snapshot
    ) -> Object | Verdict | None:
        """Returns the pool's Deployment, or why it could not be applied."""
        if Key("ModelPool", name) in routing.refusals:
            return None
        try:
            if routing.pools[name].spec.vllm:
                return await self._apply_workload(routing.pools[name], snapshot)
            for item in workloads.leftovers(name, snapshot):
                await self._api.delete(Kind(item["apiVersion"], item["kind"]), item["metadata"])
        except Fault as fault:
            return fault.verdict
        except ApiError as error:
            if error.status not in _REFUSALS:
                raise
            return Verdict(False, "WorkloadRefused", str(error))
        return None

    async def _apply_workload(self, pool: ModelPool, snapshot: Snapshot) -> Object:
        deployment, service = workloads.plan_workload(pool, snapshot, self._vllm_image)
        name = deployment["metadata"]["name"]
        live = snapshot.deployments.get(name)
        if live and live["spec"]["replicas"] > pool.spec.replicas > 0:
            await self._rank_replicas(pool.name, snapshot)
        applied = await self._applier.apply(deployment, live)
        await self._applier.apply(service, snapshot.services.get(name))
        return applied

    async def _rank_replicas(self, pool: str, snapshot: Snapshot) -> None:
        reports = await self._routers.reports(snapshot.router_pods, pool=pool)
        answers = list(filter(None, reports))
        for pod, cost in workloads.deletion_costs(snapshot.pods_of(pool), answers):
            try:
                await self._api.annotate(POD, pod, {workloads.DELETION_COST: cost})
            except ApiError as error:
                log.warning("Scaling %s down without a deletion cost on %s: %s", pool, pod, error)
        # The ReplicaSet controller learns of the costs and of the new count by separate watches.
        await asyncio.sleep(COST_HEAD_START_SECONDS)


def _with_traffic(status: Status, item: Object, traffic: Traffic | None) -> Object:
    written = status.model_dump(exclude_none=True)
    if traffic:
        figures = pool_traffic if item["kind"] == "ModelPool" else decision_traffic
        written["traffic"] = figures(traffic, item["metadata"]["name"]).model_dump(
            exclude_none=True
        )
    elif "traffic" in item.get("status", {}):
        written["traffic"] = item["status"]["traffic"]
    return written
