"""The status of a pool that is a LoRA adapter, from what the routers see on its base's replicas."""

from collections.abc import Sequence

from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._status.conditions import conditions_for
from saar_operator.plan._status.warning import warning_about
from saar_operator.plan._verdicts import PENDING, Verdict
from saar_operator.plan.snapshot import Snapshot
from saar_operator.status import PoolStatus
from saar_router.cluster._contract.pods import is_ready, is_terminating, replica_id
from saar_router.cluster._contract.report import AdapterFigures, Report
from saar_router.cluster._kube.kinds import MODEL_POOL, Object
from saar_router.resources._kinds import Key
from saar_router.resources.pool import ModelPool

_UNKNOWN = Verdict(False, "NoRouters", "Routers load adapters, and none answers the operator")


def adapter_status(
    item: Object,
    routing: Routing,
    snapshot: Snapshot,
    base_status: PoolStatus | None,
    reports: Sequence[Report],
    now: str,
) -> PoolStatus:
    key = Key(MODEL_POOL.name, item["metadata"]["name"])
    base = routing.pools.get(item["spec"]["adapter"]["pool"])
    places = _places(base, snapshot) if base else {}
    figures = [report.adapters.get(key.name, AdapterFigures()) for report in reports]
    up = {replica for replica, is_up in places.items() if is_up}
    holders = up.intersection(*(each.holders for each in figures)) if figures else set()
    count = f"{len(holders)} of {len(places)} replicas hold the adapter"
    failures = sorted(cause for each in figures for r, cause in each.failures.items() if r in up)
    if refusal := routing.refusals.get(key):
        ready = refusal
    elif not reports:
        ready = _UNKNOWN
    elif not all(report.has_loaded(item) for report in reports):
        ready = PENDING
    elif failures:
        ready = Verdict(False, "LoadFailed", f"{count}. Loading it failed: {failures[0]}")
    elif not holders and (trouble := _trouble_of_base(item, base_status, has_replica=bool(up))):
        ready = trouble
    elif up and holders == up:
        ready = Verdict(True, "AdapterLoaded", count)
    else:
        ready = Verdict(False, "Loading", count)
    return PoolStatus(
        observed_generation=item["metadata"]["generation"],
        conditions=conditions_for(item, {"Ready": ready} | warning_about(key, routing), now),
        replicas=len(places),
        ready_replicas=len(holders),
    )


def _places(base: ModelPool, snapshot: Snapshot) -> dict[str, bool]:
    """The base's replicas by id, and whether each is ready as far as Kubernetes knows."""
    if base.spec.external:
        return dict.fromkeys(base.spec.external.endpoints, True)
    pods = snapshot.pods_of(base.name)
    return {replica_id(pod): is_ready(pod) for pod in pods if not is_terminating(pod)}


def _trouble_of_base(item: Object, base: PoolStatus | None, *, has_replica: bool) -> Verdict | None:
    for found in (base.conditions if base else None) or ():
        is_down = not has_replica or found.reason == "EndpointsDown"
        if found.type == "Ready" and found.status != "True" and is_down:
            name = item["spec"]["adapter"]["pool"]
            return Verdict(False, found.reason, f"Its base {name} is not ready: {found.message}")
    return None
