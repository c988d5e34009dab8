"""SAAR and its peers under the same loads. They take turns, so that noise falls on all alike."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import NamedTuple

import uvloop

from benchmarks.performance.figures import NOT_MEASURED, percentile, print_table, with_spread
from benchmarks.performance.load import FailedResponse, Run, drive
from benchmarks.performance.servers import Bench, Server
from benchmarks.performance.workloads import FIRST_TOKEN, MESSAGES, WORKLOADS, Workload

CONNECTIONS = 64
SESSIONS_PER_CONNECTION = 16
_WARMING_CONNECTIONS = 8
_PERCENTILES = (50, 95, 99)
_TIMED = (WORKLOADS["chat"], WORKLOADS["tool-loop"], FIRST_TOKEN)


class Router(NamedTuple):
    name: str
    start: Callable[[Bench], Server]
    translates: bool = True


ROUTERS = {
    "saar": Router("SAAR", Bench.saar),
    "saar-all": Router("SAAR, all on", partial(Bench.saar, everything=True)),
    "saar-local": Router("SAAR, no Redis", partial(Bench.saar, with_redis=False)),
    "switchyard": Router("Switchyard", Bench.switchyard),
    "vllm-router": Router("vllm-router", Bench.vllm_router, translates=False),
    "sglang-router": Router("sglang-router", Bench.sglang_router, translates=False),
    "litellm": Router("LiteLLM", Bench.litellm),
    "nginx": Router("nginx", Bench.nginx, translates=False),
}

Samples = defaultdict[tuple[str, str], list[float]]
"""One value for each repeat, by row and router."""


class Cost(NamedTuple):
    """CPU microseconds per request."""

    router: float
    redis: float
    run: Run


def measure(
    server: Server, workload: Workload, sessions: list[Iterator[str]], seconds: float
) -> Cost:
    router, redis = server.cpu_seconds(), server.redis_cpu_seconds()
    run = uvloop.run(drive(server.port, workload, sessions, seconds))
    scale = 1e6 / len(run.latencies)
    router, redis = server.cpu_seconds() - router, server.redis_cpu_seconds() - redis
    return Cost(router * scale, redis * scale, run)


def _sessions(workload: Workload, connections: int) -> list[Iterator[str]]:
    # A stream takes a second, so a run is too short to come back to many sessions.
    each = 1 if workload.streams else SESSIONS_PER_CONNECTION
    return [
        cycle([f"{workload.name} {connection} {number}" for number in range(each)])
        for connection in range(connections)
    ]


class Comparison:
    def __init__(
        self, bench: Bench, routers: Sequence[Router], workloads: Sequence[Workload]
    ) -> None:
        self._backend = bench.backend
        self._servers = {router: router.start(bench) for router in routers}
        self._workloads = workloads
        self._cpu: Samples = defaultdict(list)
        self._redis_cpu: Samples = defaultdict(list)
        self._added: Samples = defaultdict(list)
        self._idle_megabytes = {router: s.megabytes() for router, s in self._servers.items()}

    def run(self, repeats: int, seconds: float) -> None:
        print("Warming up", file=sys.stderr)
        for workload in self._workloads:
            for router in self._able(workload):
                self._measure(router, workload, _WARMING_CONNECTIONS, seconds / 4)
        for repeat in range(repeats):
            print(f"Repeat {repeat + 1} of {repeats}", file=sys.stderr)
            for workload in self._workloads:
                for router in self._able(workload):
                    cost = self._measure(router, workload, CONNECTIONS, seconds)
                    self._cpu[workload.name, router.name].append(cost.router)
                    if cost.redis:
                        self._redis_cpu[workload.name, router.name].append(cost.redis)
            for workload in _TIMED:
                self._time(workload, seconds)

    def _able(self, workload: Workload) -> list[Router]:
        return [r for r in self._servers if r.translates or workload.path != MESSAGES]

    def _measure(
        self, router: Router, workload: Workload, connections: int, seconds: float
    ) -> Cost:
        server, sessions = self._servers[router], _sessions(workload, connections)
        try:
            if router.name.startswith("SAAR") and not workload.streams:
                # A first turn in each session, so that the measured turns find memory and locks.
                for _ in range(SESSIONS_PER_CONNECTION):
                    measure(server, workload.opening or workload, sessions, 0)
            else:
                # Its connections to the backend may have expired since its last run.
                measure(server, WORKLOADS["chat"], sessions, 0)
            cost = measure(server, workload, sessions, seconds)
            if workload.reason and (others := cost.run.reasons.keys() - {"", workload.reason}):
                raise FailedResponse(f"routed by {others}, not by {workload.reason}")
        except FailedResponse as error:
            raise FailedResponse(f"{router.name}, {workload.name}: {error}") from None
        return cost

    def _time(self, workload: Workload, seconds: float) -> None:
        """One request at a time, less what the backend takes when it is called directly."""

        def times(run: Run) -> list[float]:
            return run.first_tokens if workload.streams else run.latencies

        direct = times(measure(self._backend, workload, _sessions(workload, 1), seconds / 4).run)
        for router in self._servers:
            cost = self._measure(router, workload, 1, seconds)
            for percent in _PERCENTILES:
                added = percentile(times(cost.run), percent) - percentile(direct, percent)
                self._added[f"{workload.name}, p{percent}", router.name].append(added * 1000)
            if not workload.streams:
                self._cpu[f"{workload.name}, one at a time", router.name].append(cost.router)

    def report(self) -> None:
        _print_samples("CPU per request, µs", self._cpu, 0)
        self._print_ratios()
        _print_samples("Redis's CPU per request, µs", self._redis_cpu, 0)
        _print_samples("Added latency, ms", self._added, 2)
        peak = {router: server.megabytes(peak=True) for router, server in self._servers.items()}
        memory: Mapping[str, Mapping[Router, float]] = {
            "At start": self._idle_megabytes,
            "Peak": peak,
        }
        print_table(
            "Resident memory, MB",
            ["", *(router.name for router in self._servers)],
            ([row, *(f"{size:.0f}" for size in sizes.values())] for row, sizes in memory.items()),
        )

    def _print_ratios(self) -> None:
        def ratio(row: str, own: str, peer: str) -> str:
            pairs = zip(self._cpu.get((row, own), ()), self._cpu.get((row, peer), ()), strict=False)
            ratios = [ours / theirs for ours, theirs in pairs]
            return f"{statistics.median(ratios):#.2g}" if ratios else NOT_MEASURED

        names = [router.name for router in self._servers]
        pairs = [(name, "Switchyard") for name in names if name.startswith("SAAR")]
        pairs += [("SAAR, all on", peer) for peer in ("vllm-router", "sglang-router", "LiteLLM")]
        pairs += [(name, name.rpartition(" / ")[0]) for name in names if " / " in name]
        pairs = [pair for pair in pairs if set(pair) <= set(names)]
        rows = dict.fromkeys(row for row, _ in self._cpu)
        print_table(
            "Ratios of CPU per request",
            ["", *(f"{own} ÷ {peer}" for own, peer in pairs)],
            ([row, *(ratio(row, *pair) for pair in pairs)] for row in rows),
        )


def _print_samples(title: str, samples: Samples, digits: int) -> None:
    rows, names = dict.fromkeys(row for row, _ in samples), dict.fromkeys(n for _, n in samples)
    cells = (
        [row, *(with_spread(samples.get((row, n), ()), digits) for n in names)] for row in rows
    )
    print_table(title, ["", *names], cells)
