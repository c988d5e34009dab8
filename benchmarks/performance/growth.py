"""How SAAR's cost grows with the body, the open streams and the sessions."""

import asyncio
import random
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from itertools import count, repeat
from urllib.request import ProxyHandler, build_opener

import uvloop

from benchmarks.performance import workloads
from benchmarks.performance.backend import Script
from benchmarks.performance.comparison import CONNECTIONS, Cost, measure
from benchmarks.performance.figures import print_table, with_spread
from benchmarks.performance.load import Client, FailedResponse
from benchmarks.performance.servers import Bench, Server
from benchmarks.performance.workloads import MESSAGES, WORKLOADS, Workload
from saar_router.memory._sessions import keys
from saar_router.memory.redis.scripts import PREFIX
from saar_router.protocols.identity import identify

BODY_MEGABYTES = (0.2, 2, 20)
OPEN_STREAMS = 2000
SESSION_COUNTS = (1000, 1_000_000)

_get = build_opener(ProxyHandler({})).open
_STREAMS_PER_WAVE = 50
_KEYS_PER_COMMAND = 5000
_SHAPES: dict[str, Callable[[float], Workload]] = {
    "Tool loop": lambda size: Workload("", workloads.agent(Script.CALL, size=size)),
    "One user message": lambda size: Workload("", workloads.chat(user_text=workloads.prose(size))),
    "Translated": lambda size: Workload(
        "", workloads.messages_agent(Script.CALL, size=size), MESSAGES
    ),
}


def body_sizes(repeats: int, seconds: float) -> None:
    def row(shape: str, megabytes: float) -> list[str]:
        workload = _SHAPES[shape](megabytes * 1e6)
        with Bench() as bench:
            saar = bench.saar()
            measure(saar, WORKLOADS["chat"], [repeat("warm")], seconds / 4)
            before = saar.megabytes(peak=True)
            costs = [measure(saar, workload, [repeat("s")], seconds / 2) for _ in range(repeats)]
            grown = saar.megabytes(peak=True) - before
        times = [cost.router / 1000 for cost in costs]
        per_megabyte = statistics.median(times) / (len(workload.body) / 1e6)
        return [
            f"{shape}, {megabytes} MB",
            with_spread(times, 2),
            f"{per_megabyte:.2f}",
            f"{grown:.0f}",
        ]

    print_table(
        "Body size",
        ["", "CPU, ms", "CPU per MB, ms", "Added peak memory, MB"],
        (row(shape, megabytes) for shape in _SHAPES for megabytes in BODY_MEGABYTES),
    )


def open_streams(streams: int = OPEN_STREAMS) -> None:
    async def hold(saar: Server, workload: Workload) -> float:
        clients: list[Client] = []
        try:
            while len(clients) < streams:
                wave = [await Client.connect(saar.port) for _ in range(_STREAMS_PER_WAVE)]
                for client in wave:
                    clients.append(client)
                    client.send(workload, f"session {len(clients)}")
                async with asyncio.timeout(60):
                    while _at_pools(saar) < len(clients):
                        await asyncio.sleep(0.01)
            if any(client.response.ended for client in clients):
                raise FailedResponse("a stream did not stay open")
            return saar.megabytes(peak=True)
        finally:
            for client in clients:
                client.close()

    def row(workload: Workload) -> list[str]:
        with Bench() as bench:
            saar = bench.saar()
            before, peak = saar.megabytes(), uvloop.run(hold(saar, workload))
        return [workload.name, f"{peak:.0f}", f"{(peak - before) / streams * 1000:.0f}"]

    held = (
        Workload("1 KB chat", workloads.chat(Script.HELD)),
        Workload("200 KB, tool loop", workloads.agent(Script.HELD)),
        Workload("200 KB, translated", workloads.messages_agent(Script.HELD), MESSAGES),
        Workload("200 KB, before the first token", workloads.agent(Script.QUEUED)),
    )
    print_table(f"{streams:,} open streams", ["", "Peak memory, MB", "KB a stream"], map(row, held))


def _at_pools(saar: Server) -> float:
    metrics = _get(f"http://127.0.0.1:{saar.port}/metrics").read().decode()
    return sum(map(float, re.findall(r"(?m)^saar_pool_requests_in_flight\S* (\S+)", metrics)))


def session_counts(repeats: int, seconds: float, counts: Sequence[int] = SESSION_COUNTS) -> None:
    def random_sessions(among: int) -> Iterator[str]:
        draw = random.Random(among).randrange
        return (str(draw(among)) for _ in count())

    with Bench() as bench:
        routers = {sessions: bench.saar() for sessions in counts}
        sizes = {sessions: _fill(saar, sessions) for sessions, saar in routers.items()}
        draws = {sessions: [random_sessions(sessions)] * CONNECTIONS for sessions in counts}
        costs: dict[int, list[Cost]] = {sessions: [] for sessions in counts}
        for _ in range(repeats):
            for sessions, saar in routers.items():
                cost = measure(saar, WORKLOADS["chat"], draws[sessions], seconds)
                if "new_session" in cost.run.reasons:
                    raise FailedResponse("SAAR did not find a session that Redis holds")
                costs[sessions].append(cost)
    print_table(
        "Sessions in Redis",
        ["Sessions", "Router's CPU, µs", "Redis's CPU, µs", "Bytes a session"],
        (
            [
                f"{sessions:,}",
                with_spread([cost.router for cost in costs[sessions]]),
                with_spread([cost.redis for cost in costs[sessions]]),
                f"{sizes[sessions]:.0f}",
            ]
            for sessions in counts
        ),
    )


def _fill(saar: Server, sessions: int) -> float:
    """Copies the record of a real session. Returns what Redis says that one takes."""

    def key(session: int) -> str:
        return f"{PREFIX}s:{keys.session_key('', identify({'x-session-id': str(session)}))}"

    assert saar.redis
    measure(saar, WORKLOADS["chat"], [repeat("0")], 0.1)
    redis = saar.redis.client
    copy = "for i = 2, #KEYS do redis.call('COPY', KEYS[1], KEYS[i]) end"
    for start in range(1, sessions, _KEYS_PER_COMMAND):
        names = [key(n) for n in (0, *range(start, min(sessions, start + _KEYS_PER_COMMAND)))]
        redis.eval(copy, len(names), *names)
    tables = redis.memory_stats()["db.0"]
    indexes = tables["overhead.hashtable.main"] + tables["overhead.hashtable.expires"]
    return float(redis.memory_usage(key(1)) + indexes / redis.dbsize())
