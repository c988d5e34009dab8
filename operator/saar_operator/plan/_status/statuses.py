"""The status that each object should have, whatever its kind."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._scaling.courses import Scale
from saar_operator.plan._status.decision_status import decision_status
from saar_operator.plan._status.pool_status import pool_status
from saar_operator.plan._status.traffic import decision_traffic, pool_traffic
from saar_operator.plan._verdicts import Verdict
from saar_operator.plan.snapshot import Snapshot
from saar_operator.status import Status, Written
from saar_router.cluster._contract.report import Report, Traffic
from saar_router.cluster._kube.kinds import MODEL_POOL, ROUTING_DECISION, Object
from saar_router.resources._kinds import KINDS


class Evidence(NamedTuple):
    """What one round has found out."""

    snapshot: Snapshot
    routing: Routing
    workloads: Mapping[str, Object | Verdict | None]
    """Each pool's Deployment, or why its objects could not be applied."""
    reports: Sequence[Report | None]
    traffic: Traffic | None
    """None leaves the last figures in place."""
    now: str
    scales: Mapping[str, Scale] = {}
    """Of the autoscaled pools."""


class _Builders(NamedTuple):
    status: Callable[[Object, Evidence], Status]
    traffic: Callable[[Traffic, str], Written]


def _of_pool(item: Object, found: Evidence) -> Status:
    name = item["metadata"]["name"]
    pods, answers = found.snapshot.pods_ever_of(name), list(filter(None, found.reports))
    return pool_status(
        item, found.routing, found.workloads[name], pods, answers, found.now, found.scales.get(name)
    )


def _of_decision(item: Object, found: Evidence) -> Status:
    return decision_status(item, found.routing, found.snapshot, found.reports, found.now)


_BUILDERS = {
    MODEL_POOL.name: _Builders(_of_pool, pool_traffic),
    ROUTING_DECISION.name: _Builders(_of_decision, decision_traffic),
}


def plan_statuses(found: Evidence) -> Iterator[tuple[Object, Object]]:
    for kind_name, build in _BUILDERS.items():
        for name, item in KINDS[kind_name].held_by(found.snapshot).items():
            status = build.status(item, found).model_dump(exclude_none=True)
            if found.traffic:
                status["traffic"] = build.traffic(found.traffic, name).model_dump(exclude_none=True)
            elif "traffic" in item.get("status", {}):
                status["traffic"] = item["status"]["traffic"]
            yield item, status
