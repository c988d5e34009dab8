"""What a turn costs each shard of a Redis Cluster, and PostgreSQL."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from benchmarks.performance.comparison import CONNECTIONS, measure
from benchmarks.performance.figures import NOT_MEASURED, print_table
from benchmarks.performance.servers import CALLERS, Bench
from benchmarks.performance.workloads import WORKLOADS
from tests.support.postgres import PostgresServer
from tests.support.redis import Cluster

_SESSIONS_PER_CONNECTION = 40


def stores(seconds: float, others: Sequence[Path]) -> None:
    rows = [
        _row("Nothing on", seconds),
        _row("All on, without a database", seconds, everything=True, with_database=False),
        _row("All on", seconds, everything=True),
        *(_row(f"Nothing on / other {n}", seconds, program=p) for n, p in enumerate(others, 1)),
    ]
    header = ["", "Shard 1", "Shard 2", "Shard 3", "Busiest ÷ mean", "PostgreSQL"]
    print_table("The stores' CPU per turn, µs", header, rows)


def _row(name: str, seconds: float, **options: object) -> list[str]:
    workload = replace(WORKLOADS["chat"], callers=CALLERS if options.get("everything") else 1)
    sessions = [
        cycle([f"{connection} {number}" for number in range(_SESSIONS_PER_CONNECTION)])
        for connection in range(CONNECTIONS)
    ]
    with Bench() as bench:
        cluster = bench.enter_context(Cluster(bench.folder))
        server = bench.saar(cluster=cluster, **options)
        measure(server, workload, sessions, seconds / 4)
        before = _cpu_seconds(cluster, server.postgres)
        turns = len(measure(server, workload, sessions, seconds).run.latencies)
        after = _cpu_seconds(cluster, server.postgres)
    *shards, database = ((b - a) / turns * 1e6 for a, b in zip(before, after, strict=True))
    skew = max(shards) * len(shards) / sum(shards)
    in_database = f"{database:.0f}" if server.postgres else NOT_MEASURED
    return [name, *(f"{shard:.0f}" for shard in shards), f"{skew:.2f}", in_database]


def _cpu_seconds(cluster: Cluster, postgres: PostgresServer | None) -> list[float]:
    used = [server.client.info("cpu") for server in cluster.servers]
    shards = [each["used_cpu_sys"] + each["used_cpu_user"] for each in used]
    return [*shards, _of_processes(postgres.pids()) if postgres else 0]


def _of_processes(pids: Sequence[int]) -> float:
    """With the children that have ended, which Linux adds to their parent's account."""
    ticks = 0
    for pid in pids:
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
