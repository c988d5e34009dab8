"""More sessions than a real vLLM's KV cache holds, with the queue and without."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from uuid import uuid4

import pytest

from saar_router.resources.pool import PoolSpec
from tests.support.agent import Agent
from tests.support.manifests import decision, pool
from tests.support.metrics import Scrape
from tests.support.router import Router, eventually
from tests.vllm.servers import BLOCK_TOKENS, POOL, serving

pytestmark = pytest.mark.timeout(1800)

BLOCKS = 24
SESSIONS = 5
TURNS = 4
SMALL_CACHE = PoolSpec.model_validate(
    {
        "model": POOL.model,
        "contextLength": 512,
        "vllm": {"gpus": 0, "args": [*POOL.vllm.args, f"--num-gpu-blocks-override={BLOCKS}"]},
    }
)


def converse(router):
    """The prompt tokens and the cached ones of a session of about 230 tokens."""
    agent = Agent(router, max_tokens=2, temperature=0)
    opening = uuid4().hex[:8] + " The river runs past the old mill and into town." * 15
    replies = [agent.say(text) for text in [opening, *["Go on."] * (TURNS - 1)]]
    usages = [reply.raise_for_status().json()["usage"] for reply in replies]
    cached = ((usage["prompt_tokens_details"] or {}).get("cached_tokens", 0) for usage in usages)
    return sum(usage["prompt_tokens"] for usage in usages), sum(cached)


def hit_share(router):
    router.http.timeout = 600
    with ThreadPoolExecutor(SESSIONS) as threads:
        prompt, cached = map(sum, zip(*threads.map(converse, [router] * SESSIONS), strict=True))
    return cached / prompt


def test_the_router_reads_the_capacity_and_its_queue_raises_the_hit_share(tmp_path):
    def router(name, **spec):
        smol = pool("smol", f"{root}/v1", model=POOL.model, **spec)
        return closing(Router(tmp_path / name, [smol, decision("all", "smol")]))

    with serving(tmp_path / "vllm.log", SMALL_CACHE) as root:
        with router("plain") as plain:
            without = hit_share(plain)
        with router("queued", queue={"maxWaitSeconds": 120}) as queued:
            capacity = eventually(lambda: Scrape(queued)("pool_kv_capacity_tokens"))
            held = hit_share(queued)
    print(f"{capacity:g} tokens; hit share {without:.0%} without the queue, {held:.0%} with")
    assert capacity == BLOCKS * BLOCK_TOKENS
    assert held > without + 0.1
