"""What each hand-written part saves, beside the library that could take its place.

The parts run alone and take short turns, since a whole router's noise would hide them.
"""

import asyncio
import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from itertools import repeat
from typing import Any

import uvicorn
import uvloop
from starlette.types import Receive, Scope, Send
from yarl import URL

from benchmarks.performance.backend import LAST_WORD
from benchmarks.performance.comparison import CONNECTIONS, measure
from benchmarks.performance.figures import print_table, with_spread
from benchmarks.performance.servers import Bench
from benchmarks.performance.workloads import WORKLOADS
from saar_router.memory._ledger.trace import Trace
from saar_router.policy.state import Replica
from saar_router.server._observers.exposition import FAMILIES
from saar_router.server._observers.metrics import Metrics
from saar_router.server._transport.client_protocol import ClientProtocol
from saar_router.server._transport.connection import Connection
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._http.aiohttp_client import AiohttpClient
from saar_router.upstream._http.client import PoolClient
from saar_router.upstream._http.response import PoolResponse

_REPLY = LAST_WORD.encode()
_OBSERVATIONS = 2000

Samples = defaultdict[str, defaultdict[str, list[float]]]
"""CPU microseconds, by row and by who did the work."""


def hand_written(repeats: int, seconds: float) -> None:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    with Bench() as bench:
        uvloop.run(_pool_clients(bench.backend.port, repeats, samples))
        servers = {name: bench.module(__name__, name) for name in _SERVERS}
        for _ in range(repeats):
            for workload in (WORKLOADS["chat"], WORKLOADS["tool-loop"]):
                for name, server in servers.items():
                    cost = measure(server, workload, [repeat("s")] * CONNECTIONS, seconds / 5)
                    samples[f"Taking a request: {workload.name}"][name].append(cost.router)
    _metrics(repeats, samples)
    names = list(dict.fromkeys(name for row in samples.values() for name in row))
    rows = ([row, *(with_spread(by[n], 1) for n in names)] for row, by in samples.items())
    print_table("Written by hand: CPU per request, µs", ["", *names], rows)


async def _pool_clients(port: int, repeats: int, samples: Samples) -> None:
    ours, library, url = PoolClient(30), AiohttpClient(30), f"http://127.0.0.1:{port}"
    replica, parsed = Replica("pod", url), URL(f"{url}/x")
    callers: dict[str, Callable[[bytes], Awaitable[PoolResponse]]] = {
        "By hand": lambda body: ours.call("POST", replica, "/x", {}, body),
        "Library": lambda body: library.call(
            "POST", parsed, None, {"content-length": str(len(body))}, body
        ),
    }

    async def converse(name: str, body: bytes, calls: int) -> None:
        for _ in range(calls):
            with await callers[name](body) as response:
                while await response.read_some():
                    pass

    for _ in range(repeats):
        for workload in (WORKLOADS["chat"], WORKLOADS["tool-loop"], WORKLOADS["paced"]):
            calls = 1 if workload.streams else 10
            for name in callers:
                warm = WORKLOADS["chat"].body
                await asyncio.gather(*(converse(name, warm, 1) for _ in range(CONNECTIONS)))
                began = time.process_time()
                body = workload.body
                await asyncio.gather(*(converse(name, body, calls) for _ in range(CONNECTIONS)))
                each = (time.process_time() - began) / calls / CONNECTIONS
                samples[f"Calling a pool: {workload.name}"][name].append(each * 1e6)
    await ours.close()
    await library.close()


def _metrics(repeats: int, samples: Samples) -> None:
    """The library is given the very updates that a turn makes, with their labels looked up."""
    trace = Trace(id="", time="", api="chat", session_id="s", pool="p", decision="d")
    trace.overhead_ms = trace.first_byte_ms = trace.latency_ms = 1
    ours = Metrics(Fleet(), None)
    ours.observe(trace)
    with tempfile.TemporaryDirectory() as folder:
        from prometheus_client import CollectorRegistry, Counter, Histogram, values

        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        values.ValueClass = values.MultiProcessValue()
        made: dict[str, Any] = {
            name: Histogram(
                name, "", f.labels.split(), registry=CollectorRegistry(), buckets=f.bounds
            )
            if f.bounds
            else Counter(name, "", f.labels.split(), registry=CollectorRegistry())
            for name, f in FAMILIES.items()
        }

        def with_library(_: Trace) -> None:
            for name, *labels in ours._counts:
                made[name].labels(*labels).inc()
            for name, *labels in ours._buckets:
                (made[name].labels(*labels) if labels else made[name]).observe(0.001)

        for _ in range(repeats):
            for name, observe in (("By hand", ours.observe), ("Library", with_library)):
                began = time.process_time()
                for _ in range(_OBSERVATIONS):
                    observe(trace)
                each = (time.process_time() - began) / _OBSERVATIONS
                samples["Counting a turn"][name].append(each * 1e6)
        del os.environ["PROMETHEUS_MULTIPROC_DIR"]


async def _our_app(scope: Scope, receive: Receive, send: Send) -> None:
    connection = Connection(scope, receive, send)
    await connection.read_body(2**30)
    await asyncio.sleep(0)
    await connection.respond(200, _REPLY)


async def _plain_asgi_app(scope: Scope, receive: Receive, send: Send) -> None:
    """The same with ASGI's own means: a timer on each piece, and a task that awaits a hang-up."""
    connection = Connection({**scope, "saar.peer": None}, receive, send)
    pieces, more = [], True
    while more:
        async with asyncio.timeout(60):
            message = await receive()
        pieces.append(message["body"])
        more = message["more_body"]
    b"".join(pieces)
    hang_up = asyncio.ensure_future(receive())
    await asyncio.sleep(0)
    await connection.respond(200, _REPLY)
    hang_up.cancel()


class _Copying(ClientProtocol):
    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super(ClientProtocol, self).on_body(body)


_SERVERS: dict[str, tuple[Any, Any]] = {
    "By hand": (_our_app, ClientProtocol),
    "Library": (_plain_asgi_app, "httptools"),
    "By hand, with uvicorn's copies": (_our_app, _Copying),
}

if __name__ == "__main__":
    bytes(16 * 2**20)  # As a router does, so that glibc reuses the bodies' memory.
    app, protocol = _SERVERS[sys.argv[2]]
    uvicorn.run(
        app, port=int(sys.argv[1]), http=protocol, ws="none", lifespan="off", access_log=False
    )
