"""A pretended model server: it takes its time, reports a cache, and publishes vLLM's metrics."""

import asyncio
import secrets
from typing import Any

from aiohttp import web
from cachetools import LRUCache

_BYTES_PER_TOKEN = 4
_REPLY_TOKENS = 300
_SECONDS_PER_COLD_TOKEN = 1e-4
_SECONDS_PER_NEIGHBOUR = 0.3


class Engine:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._cache = LRUCache[str, int](capacity, getsizeof=lambda tokens: tokens)
        self._running: list[int] = []
        self.app = web.Application()
        self.app.add_routes(
            [
                web.get("/v1/models", self._models),
                web.get("/metrics", self._metrics),
                web.post("/v1/chat/completions", self._chat),
            ]
        )

    async def _models(self, _: web.Request) -> web.Response:
        return web.json_response({"data": []})

    async def _metrics(self, _: web.Request) -> web.Response:
        lines = (
            f'vllm:cache_config_info{{block_size="1",num_gpu_blocks="{self._capacity}"}} 1',
            f"vllm:kv_cache_usage_perc {sum(self._running) / self._capacity}",
            f"vllm:num_requests_running {len(self._running)}",
        )
        return web.Response(text="\n".join(lines))

    async def _chat(self, request: web.Request) -> web.Response:
        body, prompt = await request.json(), len(await request.read()) // _BYTES_PER_TOKEN
        opening = str(body["messages"][0])
        cached = min(prompt, self._cache.get(opening, 0))
        self._cache[opening] = min(prompt, self._capacity)
        self._running.append(prompt)
        try:
            cold = (prompt - cached) * _SECONDS_PER_COLD_TOKEN
            await asyncio.sleep(cold + len(self._running) * _SECONDS_PER_NEIGHBOUR)
        finally:
            self._running.remove(prompt)
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": _REPLY_TOKENS,
            "prompt_tokens_details": {"cached_tokens": cached},
        }
        reply = {"id": secrets.token_hex(8), "object": "chat.completion", "model": body["model"]}
        return web.json_response(reply | {"choices": [_choice(body)], "usage": usage})


def _choice(body: dict[str, Any]) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": "A simulated reply."}
    is_calling = body.get("tool_choice") == "required"
    if is_calling:
        function = {"name": body["tools"][0]["function"]["name"], "arguments": "{}"}
        call = {"id": secrets.token_hex(8), "type": "function", "function": function}
        message["tool_calls"] = [call]
    return {"index": 0, "message": message, "finish_reason": "tool_calls" if is_calling else "stop"}
