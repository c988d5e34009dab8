"""What the operator renders means to real vLLM what the ModelPool said."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from saar_operator.plan._workloads.api_servers import ONE_SERVER
from saar_operator.plan._workloads.vllm_args import SHUTDOWN_SECONDS, server_args, server_env
from saar_router.cluster._contract.names import VLLM_PORT
from saar_router.resources.pool import PoolSpec
from tests.vllm.environment import vllm_command

pytestmark = pytest.mark.timeout(1800)

EXAMPLES = {
    f"{path.stem}/{manifest['metadata']['name']}": manifest["spec"]
    for path in sorted((Path(__file__).parents[2] / "examples").rglob("*.yaml"))
    for manifest in yaml.safe_load_all(path.read_text())
    if manifest and manifest.get("kind") == "ModelPool" and "vllm" in manifest["spec"]
}
SETTINGS = {
    "defaults": {},
    "pipeline": {"gpus": 8, "args": ["--pipeline-parallel-size", "2"]},
    "data": {"gpus": 8, "args": ["-dp=4"]},
    "own tensor size": {"gpus": 4, "args": ["--tensor_parallel_size=4"]},
    "everything": {
        "gpus": 2,
        "revision": "main",
        "toolCallParser": "hermes",
        "reasoningParser": "qwen3",
        "responsesStore": True,
        "aiter": True,
        "maxAdapters": 3,
    },
}
POOLS = {
    name: PoolSpec.model_validate(spec)
    for name, spec in (
        EXAMPLES | {name: {"model": "Qwen/Qwen3-8B", "vllm": v} for name, v in SETTINGS.items()}
    ).items()
}


@pytest.fixture(scope="module")
def vllm():
    lines = {name: server_args(spec) for name, spec in POOLS.items()}
    lines["one server"] = [*lines["data"], ONE_SERVER]
    lines["misspelt"] = [*lines["defaults"], "--no-such-flag"]
    output = subprocess.check_output([*vllm_command(), "check"], input=json.dumps(lines), text=True)
    return json.loads(output.splitlines()[-1])


def test_the_check_can_fail(vllm):
    assert vllm["parsed"]["misspelt"] is None


def test_vllm_takes_the_flag_for_one_api_server(vllm):
    assert vllm["parsed"]["one server"]["api_server_count"] == 1


@pytest.mark.parametrize("name", POOLS)
def test_vllm_reads_the_pool_from_the_arguments(vllm, name):
    spec, parsed = POOLS[name], vllm["parsed"][name]

    assert parsed is not None, server_args(spec)
    assert parsed["model_tag"] == spec.model
    assert parsed["revision"] == spec.vllm.revision
    assert parsed["port"] == VLLM_PORT
    assert parsed["max_model_len"] == spec.context_length
    assert parsed["shutdown_timeout"] == SHUTDOWN_SECONDS
    assert parsed["enable_prompt_tokens_details"]
    assert parsed["enable_auto_tool_choice"] == spec.takes_tools
    assert parsed["tool_call_parser"] == spec.vllm.tool_call_parser
    assert parsed["reasoning_parser"] == (spec.vllm.reasoning_parser or "")
    assert bool(parsed["enable_lora"]) == bool(spec.vllm.max_adapters)
    assert parsed["max_loras"] == (spec.vllm.max_adapters or 1)
    tensor, pipeline, data = (parsed[f"{k}_parallel_size"] for k in ("tensor", "pipeline", "data"))
    assert tensor * pipeline * data == max(1, spec.vllm.gpus)


@pytest.mark.parametrize("name", POOLS)
def test_vllm_knows_the_parsers_and_variables(vllm, name):
    settings = POOLS[name].vllm
    variables = {variable["name"] for variable in server_env(settings)}

    assert settings.tool_call_parser in [None, *vllm["tool_parsers"]]
    assert settings.reasoning_parser in [None, *vllm["reasoning_parsers"]]
    assert {name for name in variables if name.startswith("VLLM_")} <= set(vllm["variables"])
