"""Which replicas a scale-down should take."""

from collections.abc import Iterator, Sequence

from saar_router.cluster._contract.pods import is_terminating, replica_id
from saar_router.cluster._contract.report import ReplicaFigures, Report
from saar_router.cluster._kube.kinds import DEPLOYMENT, Object

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


def removes_some_replicas(manifest: Object, live: Object | None) -> bool:
    if manifest["kind"] != DEPLOYMENT.name or not live:
        return False
    return bool(live["spec"]["replicas"] > manifest["spec"]["replicas"] > 0)


def deletion_costs(pods: Sequence[Object], reports: Sequence[Report]) -> Iterator[tuple[str, str]]:
    """The pods whose cost must change so that a scale-down takes those with fewest sessions."""
    for pod in pods:
        figures = [report.replicas.get(replica_id(pod), ReplicaFigures()) for report in reports]
        sessions = max((each.sessions for each in figures), default=0)
        in_flight = sum(each.in_flight for each in figures)
        cost = str(sessions * 1000 + min(in_flight, 999))
        stated = pod["metadata"].get("annotations", {}).get(DELETION_COST, "0")
        if cost != stated and not is_terminating(pod):
            yield pod["metadata"]["name"], cost
