"""What a turn's memory costs in router CPU and Redis CPU, and what its records weigh.

python -m benchmarks.memory
"""

import asyncio
import secrets
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import uvloop

from saar_router.memory._ledger import tables
from saar_router.memory._ledger.contract import Batch, Ledger, StoredTrace
from saar_router.memory._sessions import keys
from saar_router.memory._sessions.contract import Memory, SessionWrite
from saar_router.memory.factory import open_memory
from saar_router.policy.state import Owner, Session
from tests.support.redis import RedisServer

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


async def play_turns(memory: Memory, concurrency: int) -> None:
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
    await clock("Turn, in-process memory", lambda: play_turns(local, 1))
    await clock("Turn, Redis, one at a time", lambda: play_turns(memory, 1))
    await clock("Turn, Redis, 64 at a time", lambda: play_turns(memory, 64))
    await clock("Trace, in batches of 50", lambda: append_traces(ledger))
    await memory.close()
    await ledger.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as redis_server:
        uvloop.run(measure(redis_server))
