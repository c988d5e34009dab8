"""The objects that a pool should own, and those that it should own no longer."""

from collections.abc import Sequence

from saar_operator.plan._ownership import is_owned, reference_to
from saar_operator.plan._publish.secrets import check_pod_secrets
from saar_operator.plan._verdicts import Fault
from saar_operator.plan._workloads.builders import SPEC_BUILDERS, Workload
from saar_operator.plan._workloads.naming import pod_selector, workload_name
from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster._kube.kinds import Object
from saar_router.resources.pool import ModelPool


def wanted_objects(
    pool: ModelPool, snapshot: Snapshot, default_image: str, *, ipv6: bool = False
) -> list[Object]:
    if pool.spec.vllm is None:
        return []
    check_pod_secrets(pool.spec.vllm, snapshot.secrets)
    name = workload_name(pool.name)
    workload = Workload(pool, pool.spec.vllm, default_image, ipv6, snapshot)
    owner = {**reference_to(snapshot.pools[pool.name]), "controller": True}
    metadata = {"name": name, "labels": workload.labels, "ownerReferences": [owner]}
    wanted = []
    for kind, build in SPEC_BUILDERS.items():
        if spec := build(workload):
            _check_name(pool.name, snapshot.namesakes(name).get(kind.name), snapshot)
            head = {"apiVersion": kind.api_version, "kind": kind.name}
            wanted.append({**head, "metadata": metadata, "spec": spec})
    return wanted


def leftovers(pool: str, snapshot: Snapshot, wanted: Sequence[Object] = ()) -> list[Object]:
    """What the pool owns and no longer wants, as when it has turned external."""
    kept = {manifest["kind"] for manifest in wanted}
    return [
        found
        for kind, found in snapshot.namesakes(workload_name(pool)).items()
        if kind not in kept and is_owned(found, snapshot.pools[pool])
    ]


def _check_name(pool: str, found: Object | None, snapshot: Snapshot) -> None:
    if found is None or is_owned(found, snapshot.pools[pool]):
        return
    if not pod_selector(pool).items() <= found["metadata"].get("labels", {}).items():
        raise Fault(
            "NameConflict",
            f"{found['kind']} {workload_name(pool)} exists and is not this pool's; rename the pool",
        )
