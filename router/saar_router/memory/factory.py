"""Opens the memory and the ledger that a router's settings ask for."""

from collections.abc import Callable

from saar_router.memory._ledger.contract import (
    PRESENCE_SECONDS,
    USUAL_ROSTERS,
    Ledger,
    RosterLimits,
)
from saar_router.memory._ledger.local import LocalLedger
from saar_router.memory._sessions.contract import Memory
from saar_router.memory._sessions.local import LocalMemory
from saar_router.memory.redis.url import parse_redis_url


def check_redis_url(url: str) -> None:
    """Raise ValueError for a bad URL. The message repeats no part of it."""
    parse_redis_url(url)


def open_memory(
    redis_url: str | None,
    *,
    ttl_seconds: float,
    max_sessions: int,
    trace_ttl_seconds: float,
    max_traces: int,
    on_error: Callable[[], None],
) -> tuple[Memory, Ledger]:
    """Call inside the running loop. Redis is first contacted when it is needed."""
    # No idle timeout can hold a session or a chain for longer than its records last.
    rosters = RosterLimits(
        max(ttl_seconds, PRESENCE_SECONDS), max(max_sessions, USUAL_ROSTERS.members)
    )
    if not redis_url:
        local = LocalLedger(trace_ttl_seconds, max_traces, rosters=rosters)
        return LocalMemory(ttl_seconds, max_sessions), local

    # redis-py is slow to import, and a router on a laptop does without it.
    from saar_router.memory._sessions.resilient import ResilientMemory
    from saar_router.memory.redis._spread_ledger import SpreadLedger
    from saar_router.memory.redis.client import Client
    from saar_router.memory.redis.ledger import RedisLedger
    from saar_router.memory.redis.store import RedisStore

    target = parse_redis_url(redis_url)
    store = RedisStore(Client(target), ttl_seconds)
    # The ledger has connections of its own, so that no turn queues behind a page of traces.
    kind = SpreadLedger if target.layout == "cluster" else RedisLedger
    ledger = kind(Client(target), trace_ttl_seconds, max_traces, on_error, rosters=rosters)
    return ResilientMemory(store, ttl_seconds, max_sessions, on_error), ledger
