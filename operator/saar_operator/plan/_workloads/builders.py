"""One builder for each object of a vllm pool. It returns None where the pool needs none."""

from collections.abc import Callable
from typing import NamedTuple

from saar_operator.plan._workloads.naming import pod_selector
from saar_operator.plan._workloads.vllm_pod import pod_spec
from saar_router.cluster._contract import names
from saar_router.cluster._kube.kinds import DEPLOYMENT, SERVICE, Kind, Object
from saar_router.resources.pool import ModelPool
from saar_router.resources.vllm import Vllm

_PULL_SECONDS = 1800


class Workload(NamedTuple):
    pool: ModelPool
    vllm: Vllm
    default_image: str

    @property
    def selector(self) -> dict[str, str]:
        return pod_selector(self.pool.name)

    @property
    def labels(self) -> dict[str, str]:
        return {"app.kubernetes.io/name": "vllm", **names.MANAGED_LABELS, **self.selector}


def _deployment(workload: Workload) -> Object:
    pool, vllm = workload.pool, workload.vllm
    identity = {names.POOL_ANNOTATION: pool.name, names.MODEL_ANNOTATION: pool.spec.model}
    return {
        "replicas": pool.spec.replicas,
        "selector": {"matchLabels": workload.selector},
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
            "metadata": {"labels": workload.labels, "annotations": vllm.pod_annotations | identity},
            "spec": pod_spec(pool.spec, vllm, workload.default_image),
        },
    }


def _service(workload: Workload) -> Object:
    port = {"name": names.PORT_NAME, "port": names.VLLM_PORT, "targetPort": names.PORT_NAME}
    return {"selector": workload.selector, "ports": [{**port, "protocol": "TCP"}]}


SPEC_BUILDERS: dict[Kind, Callable[[Workload], Object | None]] = {
    DEPLOYMENT: _deployment,
    SERVICE: _service,
}
"""In the order of applying. Each kind is also a row of the snapshot's _OWNED_KINDS."""
