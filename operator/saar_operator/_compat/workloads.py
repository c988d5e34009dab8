"""A pool's objects as a fixed pair."""

from saar_operator.plan._workloads.workloads import wanted_objects
from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster._kube.kinds import DEPLOYMENT, SERVICE, Object
from saar_router.resources.pool import ModelPool


def plan_workload(pool: ModelPool, snapshot: Snapshot, default_image: str) -> tuple[Object, Object]:
    by_kind = {each["kind"]: each for each in wanted_objects(pool, snapshot, default_image)}
    return by_kind[DEPLOYMENT.name], by_kind[SERVICE.name]
