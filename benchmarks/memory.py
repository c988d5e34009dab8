"""What a turn's memory costs in router CPU and Redis CPU, and what its records weigh.

It also plays the same turns through redis-py's own client, in place of the router's.

python -m benchmarks.memory
"""

import asyncio
import secrets
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, cast

import uvloop
from redis.asyncio import Redis, RedisCluster

from saar_router.memory._ledger import tables
from saar_router.memory._ledger.contract import Batch, Ledger, StoredTrace
from saar_router.memory._sessions import keys
from saar_router.memory._sessions.contract import Memory, SessionWrite, Store
from saar_router.memory.factory import open_memory
from saar_router.memory.redis.client import Argument, Client
from saar_router.memory.redis.store import RedisStore
from saar_router.memory.redis.url import parse_redis_url
from saar_router.policy.state import Owner, Session
from saar_router.protocols.digest import digest
from tests.support.redis import Cluster, RedisServer

COUNT = 10_000
REPLICA = "qwen3-32b-6f7d9c8b54-x2k9p"
OWNER = Owner("qwen3-32b", REPLICA, "agentic")
SESSION_KEYS = [keys.place_scope("", str(number)) + "s" for number in range(COUNT)]


def state(key: str, now: float) -> SessionWrite:
    session = Session(
        pool="qwen3-32b",
        replica=REPLICA,
        decision="agentic",
        phase="tool_loop",
        switches=1,
        turns=12,
        last_used=now,
        context_tokens=24_000,
        cached_share=0.93,
        replay_id="0" * 26,
        demand=0.61,
        open_loop=True,
    )
    return SessionWrite(key, "0" * 16, session)


class LibraryClient:
    """redis-py with its defaults, as far as a `RedisStore` uses a `Client`."""

    def __init__(self, redis: Redis | RedisCluster) -> None:
        self._redis = redis

    def run(self, script: str, names: Sequence[str], arguments: Sequence[Argument]) -> Any:
        return self._redis.evalsha(script, len(names), *names, *arguments)

    async def close(self) -> None:
        await self._redis.aclose()


async def play_turns(memory: Store, concurrency: int) -> None:
    """Turns that stay: each reads its session and a call's owner, then writes both."""

    async def agent(session_keys: list[str]) -> None:
        for key in session_keys:
            call = f"{key}c"
            snapshot = await memory.read(key, [call])
            await memory.write(state(key, snapshot.now), {call: OWNER})

    await asyncio.gather(*(agent(SESSION_KEYS[n::concurrency]) for n in range(concurrency)))


async def append_traces(ledger: Ledger) -> None:
    for start in range(0, COUNT, 50):
        batch = Batch()
        for number in range(start, start + 50):
            indexes = (
                "all",
                tables.caller_index("a"),
                tables.session_index("a", str(number // 20)),
            )
            trace_id = f"{time.time_ns():x}{secrets.token_hex(5)}"
            batch.traces.append(StoredTrace(trace_id, b"x" * 1000, indexes))
        await ledger.append(batch)


async def count_sessions(ledger: Ledger) -> None:
    batch = Batch()
    for number in range(COUNT):
        for name in tables.SESSION_COUNTS:
            batch.counts[tables.session_table(str(number))][f"{name}|qwen3-32b|a"] = 24_000
    await ledger.append(batch)


async def note_sessions(ledger: Ledger) -> None:
    for start in range(0, COUNT, 50):
        batch = Batch()
        for roster in ("decision", "pool", "replica"):
            batch.seen[roster] = dict.fromkeys(map(digest, SESSION_KEYS[start : start + 50]), True)
        await ledger.append(batch)


async def compare_clients(layout: str, url: str, library: Redis | RedisCluster) -> None:
    """The same store and scripts over both. They take turns, so that noise falls on both."""
    clients = Client(parse_redis_url(url)), cast(Client, LibraryClient(library))
    stores = [RedisStore(client, 3600) for client in clients]
    for store in stores:
        await play_turns(store, 64)
    for concurrency in (1, 64):
        runs: list[list[float]] = [[], []]
        for _ in range(5):
            for store, seconds in zip(stores, runs, strict=True):
                started = time.process_time()
                await play_turns(store, concurrency)
                seconds.append(time.process_time() - started)
        own, theirs = (statistics.median(seconds) / COUNT * 1e6 for seconds in runs)
        name = f"{layout}, {concurrency} at a time"
        print(f"{name:44}{own:6.0f} µs on our client{theirs:6.0f} µs on redis-py's")
    for store in stores:
        await store.close()


async def measure(server: RedisServer) -> None:
    def connect(url: str | None) -> tuple[Memory, Ledger]:
        limits = {"ttl_seconds": 3600, "max_sessions": COUNT, "max_traces": COUNT}
        return open_memory(url, **limits, trace_ttl_seconds=3600, on_error=lambda: None)

    def redis_cpu() -> float:
        info = server.client.info("cpu")
        return float(info["used_cpu_sys"] + info["used_cpu_user"])

    async def weigh(name: str, work: Awaitable[object]) -> None:
        before = server.client.info("memory")["used_memory"]
        await work
        await asyncio.sleep(3)  # Redis gives back its connections' buffers.
        print(f"{name:44}{(server.client.info('memory')['used_memory'] - before) / COUNT:6.0f} B")

    async def clock(name: str, work: Callable[[], Awaitable[None]]) -> None:
        runs = []
        for _ in range(5):
            router, redis = time.process_time(), redis_cpu()
            await work()
            runs.append((time.process_time() - router, redis_cpu() - redis))
        router, redis = (statistics.median(run) / COUNT * 1e6 for run in zip(*runs, strict=True))
        print(f"{name:44}{router:6.0f} µs in the router{redis:6.0f} µs in Redis")

    async def write_sessions() -> None:
        for key in SESSION_KEYS:
            await memory.write(state(key, time.time()), {})

    async def write_owners() -> None:
        for key in SESSION_KEYS:
            await memory.write(None, {keys.call_key(key, "call"): OWNER})

    local, _ = connect(None)
    memory, ledger = connect(server.url)
    await memory.read(SESSION_KEYS[0], ())
    await weigh("Session", write_sessions())
    await weigh("Session's counters, one pool", count_sessions(ledger))
    await weigh("Ownership record", write_owners())
    await weigh("Trace of 1,000 bytes in three indexes", append_traces(ledger))
    await weigh("Session in three rosters", note_sessions(ledger))
    await clock("Turn, in-process memory", lambda: play_turns(local, 1))
    await clock("Turn, Redis, one at a time", lambda: play_turns(memory, 1))
    await clock("Turn, Redis, 64 at a time", lambda: play_turns(memory, 64))
    await clock("Trace, in batches of 50", lambda: append_traces(ledger))
    await memory.close()
    await ledger.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with RedisServer(Path(folder)) as alone:
            uvloop.run(measure(alone))
            uvloop.run(compare_clients("One server", alone.url, Redis.from_url(alone.url)))
        with Cluster(Path(folder)) as cluster:
            seed = RedisCluster.from_url(cluster.servers[0].url)
            uvloop.run(compare_clients("Cluster", cluster.url, seed))
