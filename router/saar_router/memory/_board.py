"""Opens the board on which routers share their queues' news. Without Redis there is none."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from saar_router.memory.redis.url import parse_redis_url

if TYPE_CHECKING:
    from saar_router.memory.redis._board import RedisBoard


def open_board(redis_url: str | None, on_error: Callable[[], None]) -> "RedisBoard | None":
    """Redis is first contacted when a pool has a queue."""
    if not redis_url:
        return None
    # redis-py is slow to import, and a router on a laptop does without it.
    from saar_router.memory.redis._board import RedisBoard
    from saar_router.memory.redis.client import Client

    return RedisBoard(Client(parse_redis_url(redis_url)), on_error)
