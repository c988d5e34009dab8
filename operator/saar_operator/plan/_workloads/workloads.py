"""The Deployment and the Service of a vllm pool."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from saar_operator.plan._publish.secrets import check_pod_secrets
from saar_operator.plan._status.conditions import Fault, reference_to
from saar_operator.plan._workloads.vllm_pod import pod_spec
from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster._contract import names
from saar_router.cluster._contract.pods import is_terminating, replica_id
from saar_router.cluster._contract.report import ReplicaFigures, Report
from saar_router.cluster._kube.kinds import Object
from saar_router.resources.pool import ModelPool

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"

_PULL_SECONDS = 1800


def workload_name(pool: str) -> str:
    """A Service's name is more restricted than a pool's, which may be `qwen2.5` or `70b`."""
    if re.fullmatch(r"[a-z][-a-z0-9]{0,62}", pool):
        return pool
    readable = re.sub(r"^(?=\d)", "pool-", pool).replace(".", "-")[:54]
    return f"{readable}-{hashlib.sha256(pool.encode()).hexdigest()[:8]}"


def pod_selector(pool: str) -> dict[str, str]:
    return {names.POOL_LABEL: workload_name(pool)}


def plan_workload(pool: ModelPool, snapshot: Snapshot, default_image: str) -> tuple[Object, Object]:
    vllm = pool.spec.vllm
    assert vllm is not None
    check_pod_secrets(vllm, snapshot.secrets)
    name, selector = workload_name(pool.name), pod_selector(pool.name)
    for found in _namesakes(pool.name, snapshot):
        if not selector.items() <= found["metadata"].get("labels", {}).items() and not _owned(
            found, snapshot.pools[pool.name]
        ):
            raise Fault(
                "NameConflict",
                f"{found['kind']} {name} exists and is not this pool's; rename the pool",
            )
    labels = {"app.kubernetes.io/name": "vllm", **names.MANAGED_LABELS, **selector}
    owner = {**reference_to(snapshot.pools[pool.name]), "controller": True}
    metadata = {"name": name, "labels": labels, "ownerReferences": [owner]}
    identity = {names.POOL_ANNOTATION: pool.name, names.MODEL_ANNOTATION: pool.spec.model}
    deployment = {
        "replicas": pool.spec.replicas,
        "selector": {"matchLabels": selector},
        # A surge pod would wait for a GPU that only the old pod can free.
        "strategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1},
        },
        "progressDeadlineSeconds": (
            pool.spec.drain_timeout_seconds + _PULL_SECONDS + vllm.startup_timeout_seconds
        ),
        "revisionHistoryLimit": 2,
        "template": {
            "metadata": {"labels": labels, "annotations": vllm.pod_annotations | identity},
            "spec": pod_spec(pool.spec, vllm, default_image),
        },
    }
    port = {"name": names.PORT_NAME, "port": names.VLLM_PORT, "targetPort": names.PORT_NAME}
    service = {"selector": selector, "ports": [{**port, "protocol": "TCP"}]}
    return (
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
    )


def leftovers(pool: str, snapshot: Snapshot) -> list[Object]:
    """What an external pool owns from its time as a vllm pool."""
    return [found for found in _namesakes(pool, snapshot) if _owned(found, snapshot.pools[pool])]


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


def _namesakes(pool: str, snapshot: Snapshot) -> Iterator[Object]:
    name = workload_name(pool)
    return filter(None, (snapshot.deployments.get(name), snapshot.services.get(name)))


def _owned(item: Object, owner: Object) -> bool:
    references = item["metadata"].get("ownerReferences", ())
    return any(reference["uid"] == owner["metadata"]["uid"] for reference in references)
