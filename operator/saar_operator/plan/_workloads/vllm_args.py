"""The arguments and environment of `vllm serve`."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from saar_router.cluster._contract.names import VLLM_PORT
from saar_router.cluster._kube.kinds import Object
from saar_router.resources.pool import PoolSpec
from saar_router.resources.vllm import Vllm, flag_name

SHUTDOWN_SECONDS = 30
"""How long running requests may go on after the drain. vLLM's default aborts them."""

CACHE_PATH = "/var/cache/huggingface"

_STORE_VARIABLE = "VLLM_ENABLE_RESPONSES_API_STORE"
_TENSOR = ("--tensor-parallel-size", "-tp")
_PIPELINE = ("--pipeline-parallel-size", "-pp")
_DATA = ("--data-parallel-size", "-dp")
_API_SERVERS = ("--api-server-count", "-asc")


class Abilities(NamedTuple):
    tools: bool
    store: bool
    context_length: int | None


def server_args(spec: PoolSpec) -> list[str]:
    vllm = spec.vllm
    assert vllm is not None
    options = {
        "--port": VLLM_PORT,
        "--revision": vllm.revision,
        "--max-model-len": spec.context_length,
        "--tensor-parallel-size": _tensor_parallel_size(vllm),
        "--tool-call-parser": vllm.tool_call_parser,
        "--reasoning-parser": vllm.reasoning_parser,
        "--max-loras": vllm.max_adapters,
        "--shutdown-timeout": SHUTDOWN_SECONDS,
    }
    return [
        spec.model,
        *(word for flag, value in options.items() if value for word in (flag, str(value))),
        "--enable-prompt-tokens-details",
        *(["--enable-auto-tool-choice"] if vllm.tool_call_parser else []),
        *(["--enable-lora"] if vllm.max_adapters else []),
        *vllm.args,
    ]


def server_env(vllm: Vllm) -> list[Object]:
    values = {
        "HF_HOME": CACHE_PATH,
        "VLLM_CACHE_ROOT": f"{CACHE_PATH}/vllm",
        "VLLM_ENGINE_READY_TIMEOUT_S": str(vllm.startup_timeout_seconds),
        _STORE_VARIABLE: vllm.responses_store and "1",
        "VLLM_ROCM_USE_AITER": vllm.aiter and "1",
        "VLLM_ALLOW_RUNTIME_LORA_UPDATING": vllm.max_adapters and "True",
    }
    variables: list[Object] = [{"name": name, "value": v} for name, v in values.items() if v]
    if vllm.token:
        variables.append({"name": "HF_TOKEN", "valueFrom": vllm.token.model_dump()})
    variables += (variable.model_dump(exclude_none=True) for variable in vllm.env)
    uid = {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.uid"}}
    variables.append({"name": "SAAR_POD_UID", "valueFrom": uid})
    # Server-side apply refuses a name that is given twice.
    return list({variable["name"]: variable for variable in variables}.values())


def abilities_of(container: Object) -> Abilities:
    """Reads back what `server_args` and `server_env` gave a replica."""
    options = dict(pairwise(container["args"]))
    length = options.get("--max-model-len", "")
    return Abilities(
        tools="--tool-call-parser" in options,
        store={"name": _STORE_VARIABLE, "value": "1"} in container.get("env", ()),
        context_length=int(length) if length.isdecimal() else None,
    )


def api_server_count(args: Sequence[str]) -> int:
    return _size(args, _API_SERVERS, default=_size(args, _DATA))


def _tensor_parallel_size(vllm: Vllm) -> int | None:
    """The GPUs that the other kinds of parallelism leave."""
    if any(flag_name(argument) in _TENSOR for argument in vllm.args):
        return None
    return vllm.gpus // (_size(vllm.args, _PIPELINE) * _size(vllm.args, _DATA))


def _size(args: Sequence[str], spellings: Collection[str], default: int = 1) -> int:
    words = [word for argument in args for word in argument.split("=", 1)]
    stated = [value for flag, value in pairwise(words) if flag_name(flag) in spellings]
    return max(1, int(stated[-1])) if stated and stated[-1].isdecimal() else default
