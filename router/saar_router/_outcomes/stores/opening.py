"""Opens the most lasting store that a router has."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from saar_router._outcomes.stores.contract import Store
from saar_router._outcomes.stores.in_process import InProcess
from saar_router.memory.redis.url import parse_redis_url

if TYPE_CHECKING:
    from saar_router._database.database import Database


def open_store(
    database: "Database | None",
    redis_url: str | None,
    *,
    ttl_seconds: float,
    max_sessions: int,
    on_memory_error: Callable[[], None],
) -> Store:
    """Only the store in use has its library imported, which is slow."""
    if database:
        from saar_router._outcomes.stores.in_database import InDatabase

        return InDatabase(database)
    if redis_url:
        from saar_router._outcomes.stores.in_redis import InRedis
        from saar_router.memory.redis.client import Client

        return InRedis(Client(parse_redis_url(redis_url)), ttl_seconds, on_memory_error)
    return InProcess(ttl_seconds, max_sessions)
