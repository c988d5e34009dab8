"""What the routers are told of a vllm pool."""

from collections.abc import Sequence

from saar_operator.plan._workloads.vllm_args import Abilities, abilities_of
from saar_router.cluster._contract.names import VLLM_CONTAINER
from saar_router.cluster._contract.pods import is_terminating
from saar_router.cluster._kube.kinds import Object
from saar_router.resources.pool import ModelPool
from saar_router.resources.vllm import Vllm


def as_served(pool: ModelPool, pods: Sequence[Object]) -> ModelPool:
    """Only the abilities that every replica has, since a rollout takes minutes.

    The pod's own settings are left out: routers have no use for them, and they may hold a token.
    """
    spec, vllm = pool.spec, pool.spec.vllm
    if vllm is None:
        return pool
    abilities = [Abilities(spec.takes_tools, spec.may_store_responses, spec.context_length)]
    abilities += (
        abilities_of(container)
        for pod in pods
        for container in pod["spec"]["containers"]
        if container.get("name") == VLLM_CONTAINER
        and "args" in container
        and not is_terminating(pod)
    )
    common = Vllm(
        toolCallParser=vllm.tool_call_parser if all(each.tools for each in abilities) else None,
        responsesStore=all(each.store for each in abilities),
        maxAdapters=vllm.max_adapters,
    )
    # Without a length, routers go by the shortest that a replica reports.
    length = min(each.context_length or 0 for each in abilities) or None
    served = spec.model_copy(update={"vllm": common, "context_length": length})
    return pool.model_copy(update={"spec": served})
