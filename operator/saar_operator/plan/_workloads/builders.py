"""One builder for each object of a vllm pool. It returns None where the pool needs none."""

from collections.abc import Callable
from typing import NamedTuple

from saar_operator.plan._workloads.api_servers import keep_to_one_server
from saar_operator.plan._workloads.naming import pod_selector, workload_name
from saar_operator.plan._workloads.other_budgets import is_spoken_for
from saar_operator.plan._workloads.vllm_pod import pod_spec
from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster._contract import names
from saar_router.cluster._kube.kinds import DEPLOYMENT, DISRUPTION_BUDGET, SERVICE, Kind, Object
from saar_router.resources._disruption import Disruption, Rollout
from saar_router.resources.pool import ModelPool
from saar_router.resources.vllm import Vllm

ADAPTER_SECONDS = 20
"""How long routers get to load adapters on a new replica, before an update takes an old one."""

_PULL_SECONDS = 1800
_HOST_FOR_IPV6 = "--host=::"
"""vLLM then takes IPv4 as well, by which the preStop hook calls it."""


class Workload(NamedTuple):
    pool: ModelPool
    vllm: Vllm
    default_image: str
    ipv6: bool
    snapshot: Snapshot

    @property
    def selector(self) -> dict[str, str]:
        return pod_selector(self.pool.name)

    @property
    def labels(self) -> dict[str, str]:
        return {"app.kubernetes.io/name": "vllm", **names.MANAGED_LABELS, **self.selector}

    @property
    def pod_labels(self) -> dict[str, str]:
        return (self.vllm.pod_labels or {}) | self.labels


def _deployment(workload: Workload) -> Object:
    pool, vllm = workload.pool, workload.vllm
    identity = {names.POOL_ANNOTATION: pool.name, names.MODEL_ANNOTATION: pool.spec.model}
    pod = pod_spec(pool.spec, vllm, workload.default_image)
    (container,) = pod["containers"]
    if workload.ipv6:
        container["args"].insert(1, _HOST_FOR_IPV6)
    keep_to_one_server(container, vllm, workload.snapshot.deployments.get(workload_name(pool.name)))
    return {
        "replicas": pool.spec.replicas,
        "selector": {"matchLabels": workload.selector},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": _pace(vllm.rollout or Rollout())},
        **({"minReadySeconds": ADAPTER_SECONDS} if vllm.max_adapters else {}),
        "progressDeadlineSeconds": (
            pool.spec.drain_timeout_seconds + _PULL_SECONDS + vllm.startup_timeout_seconds
        ),
        "revisionHistoryLimit": 2,
        "template": {
            "metadata": {
                "labels": workload.pod_labels,
                "annotations": vllm.pod_annotations | identity,
            },
            "spec": pod,
        },
    }


def _pace(rollout: Rollout) -> Object:
    """No surge unless asked for: its pod would wait for a GPU that only the old pod can free."""
    usual = {"maxSurge": 0, "maxUnavailable": 0 if rollout.surges else 1}
    return usual | rollout.model_dump(exclude_none=True)


def _disruption_budget(workload: Workload) -> Object | None:
    if is_spoken_for(workload.pool, workload.pod_labels, workload.snapshot):
        return None
    return {
        "selector": {"matchLabels": workload.selector},
        "maxUnavailable": (workload.pool.spec.disruption or Disruption()).max_unavailable,
        # Or a replica that never gets ready would hold its node for ever.
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }


def _service(workload: Workload) -> Object:
    port = {"name": names.PORT_NAME, "port": names.VLLM_PORT, "targetPort": names.PORT_NAME}
    return {"selector": workload.selector, "ports": [{**port, "protocol": "TCP"}]}


SPEC_BUILDERS: dict[Kind, Callable[[Workload], Object | None]] = {
    DEPLOYMENT: _deployment,
    SERVICE: _service,
    DISRUPTION_BUDGET: _disruption_budget,
}
"""In the order of applying. Each kind is also a row of the snapshot's _OWNED_KINDS."""
