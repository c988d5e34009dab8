"""Real vLLM processes on the CPU, started with the arguments that the operator renders."""

import os
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from demo import llama
from demo.cache import CACHE
from demo.processes import free_port, running
from saar_operator.plan._workloads.vllm_args import server_args, server_env
from saar_router.resources.pool import PoolSpec
from tests.vllm.environment import vllm_command

BLOCK_TOKENS = 32

POOL = PoolSpec.model_validate(
    {
        "model": llama.SMALL,
        "contextLength": 2048,
        "vllm": {
            "gpus": 0,
            "toolCallParser": "hermes",
            "args": [
                "--enforce-eager",
                "--kv-cache-memory-bytes=256M",
                f"--block-size={BLOCK_TOKENS}",
            ],
        },
    }
)

ENVIRONMENT = {
    "HF_HUB_CACHE": str(CACHE / "huggingface"),
    "VLLM_CACHE_ROOT": str(CACHE / "vllm-runtime"),
    "VLLM_ENABLE_RESPONSES_API_STORE": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
}


@contextmanager
def serving(log, pool=POOL, host="127.0.0.1"):
    """Gives the root URL of a new vLLM process."""
    port = free_port()
    command = [*vllm_command(), "serve", *server_args(pool), f"--host={host}", f"--port={port}"]
    root = f"http://127.0.0.1:{port}"
    rendered = {v["name"]: v["value"] for v in server_env(pool.vllm) if "LORA" in v["name"]}
    env = os.environ | ENVIRONMENT | rendered
    with running(command, f"{root}/health", log, env=env, start_seconds=900):
        yield root


def finished_requests(root):
    families = text_string_to_metric_families(httpx.get(f"{root}/metrics", timeout=60).text)
    samples = (sample for family in families for sample in family.samples)
    return sum(sample.value for sample in samples if sample.name == "vllm:request_success_total")
