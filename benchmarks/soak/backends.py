"""Scripted replicas that misbehave, and note every turn that belongs to another one."""

import asyncio
import json
import random
from collections import Counter, defaultdict
from itertools import count
from typing import Any

from aiohttp import web

from tests.support import manifests

Json = dict[str, Any]

POOLS = {"small": 0.5, "medium": 0.75, "large": 0.99}
STALL_SECONDS = 8
_USAGE = {"prompt_tokens": 900, "completion_tokens": 20, "total_tokens": 920}
_PRICES = {"small": 1, "medium": 2, "large": 4}
"""For a million tokens, in or out."""


class Backends:
    """Two replicas for each pool, on one port and told apart by their paths."""

    def __init__(self, seed: int, concurrency: int) -> None:
        self.slots = max(3, concurrency // 10)
        """Of each replica. They are enough, except while a pool is slow."""
        self._waiting_room = max(1, concurrency // 50)
        self.slow: set[str] = set()
        self.held = Counter[str]()
        """By pool, the requests that asked never to be answered."""
        self.costs = Counter[str]()
        """By attempt, what its whole replies cost, in billionths."""
        self.strays: set[str] = set()
        """The attempts that brought a tool result or a response id to one who did not issue it."""
        self.contested: set[str] = set()
        """The attempts that answered a call which two pools had made, since a turn was resent."""
        self._issuers = defaultdict[tuple[str, int], set[str]](set)
        self.failing: set[str] = set()
        """Pools and replicas that answer everything with 503."""
        self.faults = Counter[str]()
        self._random = random.Random(seed)
        self._numbers = count()
        app = web.Application()
        app.router.add_post("/{pool}/{replica}/v1/chat/completions", self._chat)
        app.router.add_post("/{pool}/{replica}/v1/responses", self._responses)
        app.router.add_get("/{pool}/{replica}/{probe:.*}", self._probe)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True)

    async def start(self) -> list[Json]:
        """Returns the manifests that lead to them."""
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        base = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        pools = [
            manifests.pool(
                name,
                *(f"{base}/{name}/{replica}/v1" for replica in "ab"),
                quality=quality,
                price={"input": _PRICES[name], "output": _PRICES[name]},
                maxConcurrentRequests=self.slots,
                queue={"maxWaitSeconds": 3, "maxRequests": self._waiting_room},
            )
            for name, quality in POOLS.items()
        ]
        # Under this policy, nothing but a lock keeps a turn on its pool.
        return [*pools, manifests.decision("restless", *POOLS, session={"policy": "PerRequest"})]

    async def stop(self) -> None:
        await self._runner.cleanup()

    async def _probe(self, request: web.Request) -> web.Response:
        models = {"data": [{"id": request.match_info["pool"], "object": "model"}]}
        return web.json_response(models, status=503 if self._is_failing(request) else 200)

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        body, pool = await request.json(), request.match_info["pool"]
        if body["user"] == "hold":
            self.held[pool] += 1
            try:
                await asyncio.Future()
            finally:
                self.held[pool] -= 1
        words = next(m["content"] for m in reversed(body["messages"]) if m["role"] == "user")
        if body["messages"][-1]["role"] == "tool":
            if len(self._issuers[words, len(body["messages"]) - 2]) > 1:
                self.contested.add(body["user"])
            call = body["messages"][-2]["tool_calls"][0]
            if json.loads(call["function"]["arguments"])["issuer"] != pool:
                self.strays.add(body["user"])
        message: Json = {"role": "assistant", "content": "Done."}
        reason = "stop"
        if self._random.random() < 0.65:
            # Like some real servers, these number their calls afresh in every reply.
            self._issuers[words, len(body["messages"])].add(pool)
            function = {"name": "run", "arguments": json.dumps({"issuer": pool})}
            call = {"index": 0, "id": "call_0", "type": "function", "function": function}
            message, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
        head = {"id": f"chatcmpl-{next(self._numbers)}", "model": pool}
        choice = {"index": 0, "message": message, "finish_reason": reason}
        events = [
            {**head, "choices": [{"index": 0, "delta": message}]},
            {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
            {**head, "choices": [], "usage": _USAGE},
        ]
        stream = [*(f"data: {json.dumps(event)}\n\n" for event in events), "data: [DONE]\n\n"]
        return await self._answer(
            request, body, {**head, "choices": [choice], "usage": _USAGE}, stream
        )

    async def _responses(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        own = "resp_{pool}_{replica}_".format_map(request.match_info)
        if not body.get("previous_response_id", own).startswith(own):
            self.strays.add(body["user"])
            return web.json_response({"error": {"message": "No such response"}}, status=404)
        head = {"id": f"{own}{next(self._numbers)}", "object": "response", "output": []}
        reply = {**head, "status": "completed", "usage": {"input_tokens": 900, "output_tokens": 20}}
        events: list[Json] = [
            {"type": "response.created", "response": {**head, "status": "in_progress"}},
            {"type": "response.completed", "response": reply},
        ]
        stream = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
        return await self._answer(request, body, reply, stream)

    async def _answer(
        self, request: web.Request, body: Json, reply: Json, stream: list[str]
    ) -> web.StreamResponse:
        luck = self._random.random()
        if luck < 0.01 or self._is_failing(request):
            self.faults["backend 503"] += 1
            return web.json_response({"error": {"message": "Overloaded"}}, status=503)
        if luck < 0.012:
            self.faults["backend stall"] += 1
            await asyncio.sleep(self._random.uniform(1, STALL_SECONDS))
        pool = request.match_info["pool"]
        await asyncio.sleep(1.5 if pool in self.slow else self._random.uniform(0, 0.05))
        cost = _USAGE["total_tokens"] * _PRICES[pool] * 1000
        if not body.get("stream"):
            self.costs[body["user"]] += cost
            return web.json_response(reply)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(stream[0].encode())
        await asyncio.sleep(0.005)
        if luck > 0.98 and request.transport:
            self.faults["backend cut stream"] += 1
            request.transport.abort()
        else:
            self.costs[body["user"]] += cost
            await response.write_eof("".join(stream[1:]).encode())
        return response

    def _is_failing(self, request: web.Request) -> bool:
        pool, replica = request.match_info["pool"], request.match_info["replica"]
        return not self.failing.isdisjoint([pool, f"{pool}/{replica}"])
