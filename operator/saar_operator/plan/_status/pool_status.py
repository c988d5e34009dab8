"""A pool's status, apart from its traffic."""

from collections.abc import Sequence

from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._scaling.courses import AUTOSCALED, Scale
from saar_operator.plan._status.conditions import conditions_for
from saar_operator.plan._status.pod_trouble import slow_start, trouble_of
from saar_operator.plan._status.warning import warning_about
from saar_operator.plan._verdicts import PENDING, Verdict
from saar_operator.plan._workloads.api_servers import ONE_SERVER, splits_store
from saar_operator.plan._workloads.naming import pod_selector
from saar_operator.status import PoolStatus
from saar_router.cluster._contract.names import selector
from saar_router.cluster._contract.pods import condition, is_ready, is_terminating, not_ended
from saar_router.cluster._contract.report import Report
from saar_router.cluster._kube.kinds import Object
from saar_router.resources._kinds import Key
from saar_router.resources.vllm import Vllm

_TOOLS = Verdict(True, "ToolParserSet", "The pool takes requests with tools")
_NO_TOOLS = Verdict(
    False, "NoToolParser", "The pool gets no request with tools until vllm.toolCallParser is set"
)
_ASLEEP = Verdict(False, "Asleep", "The pool runs no replica until a turn wants it")
_SPLIT_STORE = Verdict(
    False,
    "SeveralApiServers",
    "Each replica runs several API servers, so previous_response_id may reach one that lacks the "
    f"response. Add {ONE_SERVER} to vllm.args, which replaces the pods",
)
_REFUSALS = {
    "key": Verdict(False, "KeyRefused", "The endpoints refuse the key; check external.apiKey"),
    "quota": Verdict(False, "QuotaExhausted", "The provider's account has no credit or quota left"),
    "model": Verdict(False, "UnknownModel", "The endpoints do not know the model; check its name"),
}
_WAITING_FOR_DRAIN = Verdict(
    False, "WaitingForDrain", "A draining replica holds its GPUs, for drainTimeoutSeconds at most"
)


def pool_status(
    item: Object,
    routing: Routing,
    workload: Object | Verdict | None,
    pods: Sequence[Object],
    reports: Sequence[Report],
    now: str,
    scale: Scale | None = None,
) -> PoolStatus:
    """`workload` is the pool's Deployment, or why it could not be applied."""
    name = item["metadata"]["name"]
    key = Key("ModelPool", name)
    evicted = [pod for pod in pods if pod["status"].get("reason") == "Evicted"]
    pods = not_ended(pods)
    staying = [pod for pod in pods if not is_terminating(pod)]
    pool = routing.pools.get(name)
    vllm = pool.spec.vllm if pool else None
    if refusal := routing.refusals.get(key):
        ready = refusal
    elif isinstance(workload, Verdict):
        ready = workload
    elif vllm and workload:
        ready = _replicas_ready(vllm, workload, staying, evicted, draining=len(pods) > len(staying))
    else:
        ready = _endpoints_ready(item, reports)
    verdicts = {"Ready": ready}
    if scale:
        verdicts = {"Ready": _as_autoscaled(ready, item, staying), AUTOSCALED: scale.verdict}
    if vllm:
        verdicts["ToolCalling"] = _TOOLS if vllm.tool_call_parser else _NO_TOOLS
    if isinstance(workload, dict) and splits_store(workload):
        verdicts["ResponsesStore"] = _SPLIT_STORE
    status = PoolStatus(
        observed_generation=item["metadata"]["generation"],
        conditions=conditions_for(item, verdicts | warning_about(key, routing), now),
    )
    if "vllm" not in item["spec"]:
        return status
    return status.model_copy(
        update={
            "replicas": len(staying),
            "ready_replicas": sum(map(is_ready, staying)),
            "draining_replicas": len(pods) - len(staying),
            "wanted_replicas": scale.course.replicas if scale else None,
            "selector": selector(pod_selector(name)),
        }
    )


def _as_autoscaled(ready: Verdict, item: Object, pods: Sequence[Object]) -> Verdict:
    """A change of the count is no outage, so Ready does not flap with the load. An edit may be."""
    if ready.reason == "ScaledToZero":
        return _ASLEEP
    before = condition(item, "Ready")
    was_in_order = before.get("observedGeneration") == item["metadata"]["generation"] and (
        before["status"] == "True" or before["reason"] in (_ASLEEP.reason, "Waking")
    )
    if not was_in_order or ready.reason not in ("Starting", "RollingOut"):
        return ready
    if not any(map(is_ready, pods)):
        return ready._replace(reason="Waking")
    if ready.reason == "Starting":
        return ready._replace(holds=True, reason="ScalingUp")
    return Verdict(True, "ReplicasReady", ready.message.partition(". ")[0])


def _replicas_ready(
    vllm: Vllm,
    deployment: Object,
    pods: Sequence[Object],
    evicted: Sequence[Object],
    *,
    draining: bool,
) -> Verdict:
    wanted = deployment["spec"]["replicas"]
    if not wanted:
        return Verdict(False, "ScaledToZero", "The pool is skipped until replicas is raised")
    ready = sum(map(is_ready, pods))
    count = f"{min(ready, wanted)} of {wanted} replicas are ready"
    # With a surge, the old replicas stay ready beside a new one that cannot start.
    for pod in pods:
        if not is_ready(pod) and (trouble := trouble_of(pod, vllm)):
            if draining and trouble.reason == "NoFreeGPU":
                trouble = _WAITING_FOR_DRAIN
            return trouble._replace(message=f"{count}. {trouble.message}")
    if ready < wanted:
        if (failure := condition(deployment, "ReplicaFailure")).get("status") == "True":
            return Verdict(False, "PodsRefused", f"{count}. {failure['message']}")
        overdue = condition(deployment, "Progressing").get("reason") == "ProgressDeadlineExceeded"
        reason = "Stalled" if overdue else "Starting"
        return Verdict(False, reason, f"{count}. {slow_start(pods, evicted)}")
    progress = deployment.get("status", {})
    if (
        progress.get("observedGeneration") != deployment["metadata"]["generation"]
        or progress.get("updatedReplicas") != wanted
        or progress.get("readyReplicas") != wanted
        or len(pods) > wanted
    ):
        return Verdict(False, "RollingOut", f"{count}. The latest change is being rolled out")
    return Verdict(True, "ReplicasReady", count)


def _endpoints_ready(item: Object, reports: Sequence[Report]) -> Verdict:
    if not all(report.has_loaded(item) for report in reports):
        return PENDING
    name = item["metadata"]["name"]
    if reports and all(report.healthy_replicas.get(name) == 0 for report in reports):
        return Verdict(False, "EndpointsDown", "No router gets an answer; check external.endpoints")
    # A router that has not called the pool lately knows nothing, so one report is enough.
    if causes := _REFUSALS.keys() & {report.refusing.get(name) for report in reports}:
        return _REFUSALS[min(causes)]
    return Verdict(True, "External", "The pool's endpoints run elsewhere")
