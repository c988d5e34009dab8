"""One API server for each replica, where the replica keeps state in that server's memory.

With data parallelism vLLM starts one for each engine, on a shared port. Each then has a response
store of its own, and none may load an adapter.
"""

from saar_operator.plan._verdicts import Fault
from saar_operator.plan._workloads.vllm_args import abilities_of, api_server_count
from saar_router.cluster._contract.names import VLLM_CONTAINER
from saar_router.cluster._kube.kinds import Object
from saar_router.resources.vllm import Vllm

ONE_SERVER = "--api-server-count=1"


def keep_to_one_server(container: Object, vllm: Vllm, deployment: Object | None) -> None:
    """`deployment` is the live one.

    Release 0.1.0 left the store split. Such a pool is mended when its arguments next change, since
    an upgrade must restart no model.
    """
    args, running = container["args"], _container_of(deployment)
    if not (vllm.responses_store or vllm.max_adapters) or api_server_count(args) == 1:
        return
    if running and running["args"] == args and splits_store(deployment):
        return
    if api_server_count([ONE_SERVER, *args]) > 1:
        raise Fault(
            "Invalid",
            "vllm.responsesStore and vllm.maxAdapters need a single API server; "
            "take --api-server-count out of vllm.args",
        )
    args.append(ONE_SERVER)


def splits_store(deployment: Object | None) -> bool:
    running = _container_of(deployment)
    return bool(running and abilities_of(running).store and api_server_count(running["args"]) > 1)


def _container_of(deployment: Object | None) -> Object | None:
    pod = (deployment or {}).get("spec", {}).get("template", {}).get("spec", {})
    ours = (each for each in pod.get("containers", ()) if each["name"] == VLLM_CONTAINER)
    return next((each for each in ours if "args" in each), None)
