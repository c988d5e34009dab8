"""The status that each object should have, whatever its kind."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._scaling.courses import Scale
from saar_operator.plan._status.adapter_status import adapter_status
from saar_operator.plan._status.caller_status import caller_status
from saar_operator.plan._status.decision_status import decision_status
from saar_operator.plan._status.pool_status import pool_status
from saar_operator.plan._status.traffic import caller_traffic, decision_traffic, pool_traffic
from saar_operator.plan._verdicts import Verdict
from saar_operator.plan.snapshot import Snapshot
from saar_operator.status import PoolStatus, Status, Written
from saar_router.cluster._contract.report import Report, Traffic
from saar_router.cluster._kube.kinds import CALLER, MODEL_POOL, ROUTING_DECISION, Object
from saar_router.resources._kinds import KINDS
from saar_router.resources._teams import team_name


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
    status: Callable[[str, Object, Evidence], Status]
    traffic: Callable[[Traffic, str], Written | None]


def _of_pool(name: str, item: Object, found: Evidence) -> Status:
    if "adapter" not in item["spec"]:
        return _of_base(name, item, found)
    host, pools = item["spec"]["adapter"]["pool"], found.snapshot.pools
    base = _of_base(host, pools[host], found) if host in pools else None
    answers = list(filter(None, found.reports))
    return adapter_status(item, found.routing, found.snapshot, base, answers, found.now)


def _of_base(name: str, item: Object, found: Evidence) -> PoolStatus:
    pods, answers = found.snapshot.pods_ever_of(name), list(filter(None, found.reports))
    return pool_status(
        item, found.routing, found.workloads[name], pods, answers, found.now, found.scales.get(name)
    )


def _of_decision(name: str, item: Object, found: Evidence) -> Status:
    return decision_status(item, found.routing, found.snapshot, found.reports, found.now, name)


def _of_caller(name: str, item: Object, found: Evidence) -> Status:
    return caller_status(
        item, found.routing, found.snapshot, found.reports, found.traffic, found.now
    )


_BUILDERS = {
    MODEL_POOL.name: _Builders(_of_pool, pool_traffic),
    ROUTING_DECISION.name: _Builders(_of_decision, decision_traffic),
    CALLER.name: _Builders(_of_caller, caller_traffic),
}


def plan_statuses(found: Evidence) -> Iterator[tuple[Object, Object]]:
    for name, item in _named_objects(found):
        build = _BUILDERS[item["kind"]]
        status = build.status(name, item, found).model_dump(exclude_none=True)
        if not found.traffic:
            if "traffic" in item.get("status", {}):
                status["traffic"] = item["status"]["traffic"]
        elif traffic := build.traffic(found.traffic, name):
            status["traffic"] = traffic.model_dump(exclude_none=True)
        yield item, status


def _named_objects(found: Evidence) -> Iterator[tuple[str, Object]]:
    """Each with the name by which the routers know it."""
    for kind in KINDS.values():
        yield from kind.held_by(found.snapshot).items()
    for namespace, seen in found.snapshot.teams.items():
        if seen.decisions:
            yield from ((team_name(namespace, name), item) for name, item in seen.decisions.items())
