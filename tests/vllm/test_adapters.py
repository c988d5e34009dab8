"""A router loads, changes and unloads LoRA adapters on real vLLM, with the operator's settings."""

import json
from contextlib import closing

import httpx
import numpy as np
import pytest
from safetensors.numpy import save_file

from demo import llama
from saar_operator import prestop
from saar_router.resources.pool import PoolSpec
from tests.support.agent import Agent
from tests.support.manifests import pool
from tests.support.metrics import Scrape
from tests.support.router import Router, eventually
from tests.vllm.servers import POOL, serving

pytestmark = pytest.mark.timeout(1800)

RANK = 8
BASE = PoolSpec.model_validate(
    {
        "model": POOL.model,
        "contextLength": 512,
        "vllm": {"gpus": 0, "maxAdapters": 2, "args": POOL.vllm.args},
    }
)


def random_adapter(folder, seed, rank=RANK):
    """In PEFT's format. Its weights are large enough to change what the model says."""
    model = json.loads((llama.checkpoint(POOL.model) / "config.json").read_text())
    width, random = model["hidden_size"], np.random.default_rng(seed)
    weights = {
        f"base_model.model.model.layers.{layer}.self_attn.o_proj.lora_{side}.weight": random.normal(
            0, 0.2, shape
        ).astype(np.float32)
        for layer in range(model["num_hidden_layers"])
        for side, shape in (("A", (rank, width)), ("B", (width, rank)))
    }
    folder.mkdir()
    save_file(weights, folder / "adapter_model.safetensors")
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": rank, "target_modules": ["o_proj"]}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    return str(folder)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("vllm") / "vllm.log", BASE, host="::") as url:
        yield url


def test_listening_on_ipv6_it_still_answers_the_prestop_hook(root):
    port = httpx.URL(root).port
    assert httpx.get(f"http://[::1]:{port}/health", trust_env=False).is_success
    assert not prestop.is_dead(port)


def test_an_adapters_life(root, tmp_path):
    first, second = (random_adapter(tmp_path / f"v{seed}", seed) for seed in (1, 2))
    too_large = random_adapter(tmp_path / "large", 3, rank=64)
    base = pool("smol", f"{root}/v1", model=POOL.model)

    def tuned(source):
        return [base, pool("tuned", adapter={"pool": "smol", "source": source})]

    def listed():
        cards = httpx.get(f"{root}/v1/models", timeout=60).json()["data"]
        return {card["id"]: card["root"] for card in cards if card["parent"]}

    def answer(model):
        reply = Agent(router, model=model, max_tokens=6, temperature=0).say("Name a fruit.")
        return reply.raise_for_status().json()["choices"][0]["message"]["content"]

    def await_loads(count):
        eventually(lambda: router.log.count("has loaded the adapter") == count, 300)

    with closing(Router(tmp_path / "router", tuned(first))) as router:
        router.http.timeout = 600
        await_loads(1)
        plain, as_first = answer("smol"), answer("tuned")

        httpx.post(f"{root}/v1/unload_lora_adapter", json={"lora_name": "tuned-model"})
        await_loads(2)
        assert answer("tuned") == as_first

        router.reload(tuned(too_large))
        eventually(lambda: "greater than max_lora_rank" in router.log, 300)
        assert answer("tuned") == as_first

        router.reload(tuned(second))
        await_loads(3)
        as_second = answer("tuned")
        assert listed() == {"tuned-model": second}
        assert Scrape(router)("pool_healthy_replicas", pool="tuned") == 1

        router.reload([base])
        eventually(lambda: not listed(), 300)
        assert answer("smol") == plain
    print(f"base {plain!r}, first adapter {as_first!r}, second {as_second!r}")
    assert len({plain, as_first, as_second}) == 3
