"""An engine behind vLLM's HTTP routes."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from aiohttp.http_exceptions import BadHttpMessage

from benchmarks.fleet import bodies
from benchmarks.fleet.engine import Engine, Hardware, Request
from benchmarks.fleet.measures import Call
from benchmarks.fleet.scale import Clock, scaled_tokens

_BLOCK_TOKENS = 16
# sglang-router first tries gRPC on each replica, which aiohttp would log as a fault.
logging.getLogger("aiohttp.server").addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], BadHttpMessage))
)
_MODEL = {
    "id": bodies.MODEL,
    "object": "model",
    "owned_by": "vllm",
    "max_model_len": scaled_tokens(262_144),
}


def metrics_page(engine: Engine) -> str:
    cache, counters = engine.cache, engine.counters
    own = f'engine="0",model_name="{bodies.MODEL}"'
    blocks = scaled_tokens(cache.capacity) // _BLOCK_TOKENS
    config = (
        f'block_size="{_BLOCK_TOKENS}",enable_prefix_caching="True",engine="0",'
        f'num_gpu_blocks="{blocks}"'
    )
    series = [
        ("cache_config_info", config, 1),
        # As in vLLM, the cached blocks of finished requests count as free.
        ("kv_cache_usage_perc", own, cache.held_tokens / cache.capacity),
        ("num_requests_running", own, len(engine.running)),
        ("num_requests_waiting", own, len(engine.waiting)),
        ("num_preemptions_total", own, 0),
        ("prefix_cache_queries_total", own, scaled_tokens(counters.queried_tokens)),
        ("prefix_cache_hits_total", own, scaled_tokens(counters.hit_tokens)),
        ("prompt_tokens_total", own, scaled_tokens(counters.prompt_tokens)),
        ("prompt_tokens_cached_total", own, scaled_tokens(counters.cached_prompt_tokens)),
        ("generation_tokens_total", own, scaled_tokens(counters.generated_tokens)),
        ("request_success_total", f'{own},finished_reason="stop"', counters.finished),
    ]
    return "".join(
        f"# TYPE vllm:{name} {'counter' if name.endswith('_total') else 'gauge'}\n"
        f"vllm:{name}{{{labels}}} {float(value)}\n"
        for name, labels, value in series
    )


class Replica:
    def __init__(self, hardware: Hardware, clock: Clock, calls: Sequence[Call]) -> None:
        self.engine, self._clock, self._calls = Engine(hardware), clock, calls
        self._news: dict[Request, asyncio.Event] = {}
        self._timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    async def _handle(self, http: web.BaseRequest) -> web.StreamResponse:
        match http.path:
            case "/v1/chat/completions":
                return await self._chat(http)
            case "/metrics":
                return web.Response(text=metrics_page(self.engine))
            case "/v1/models":
                return web.json_response({"object": "list", "data": [_MODEL]})
            case "/health":
                return web.Response()
        return web.json_response({"detail": "Not Found"}, status=404)

    async def _chat(self, http: web.BaseRequest) -> web.StreamResponse:
        ticket = bodies.ticket_of(await http.read())
        call = self._calls[ticket]
        request = call.request = Request(call.turn.prompt, call.turn.step.output_tokens)
        news = self._news[request] = asyncio.Event()
        self.engine.submit(request, self._catch_up())
        self._set_timer()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        try:
            with suppress(ConnectionError):
                await response.prepare(http)
                await news.wait()
                news.clear()
                await response.write(bodies.first_event(ticket))
                if request.finished_at is None:
                    await news.wait()
                await response.write_eof(bodies.last_events(ticket, request, call.turn.calls_tool))
        finally:
            del self._news[request]
            if request.finished_at is None:
                self.engine.abort(request, self._catch_up())
                self._set_timer()
        return response

    def _catch_up(self) -> float:
        now = self._clock.now()
        for request in self.engine.advance(now):
            if news := self._news.get(request):
                news.set()
        return now

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self.engine.due < math.inf:
            # uvloop rounds to milliseconds, and would spin on a shorter delay.
            delay = max((self.engine.due - self._clock.now()) / self._clock.speed, 0.001)
            self._timer = asyncio.get_running_loop().call_later(delay, self._wake)

    def _wake(self) -> None:
        self._catch_up()
        self._set_timer()
