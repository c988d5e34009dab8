"""Where the routers post what they sent to a pool that has a queue: one stream for each pool."""

from collections.abc import Callable

from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.redis.client import Client
from saar_router.memory.redis.scripts import BOARD, PREFIX

_MOST_POSTS = 2048
_LIFETIME_SECONDS = 3600


class RedisBoard:
    def __init__(self, client: Client, on_error: Callable[[], None]) -> None:
        self._client = client
        self._on_error = on_error

    async def trade(
        self, pool: str, cursor: str, news: bytes
    ) -> tuple[str, list[tuple[float, bytes]]] | None:
        key, arguments = f"{PREFIX}q1:{{{pool}}}", (cursor, news, _MOST_POSTS, _LIFETIME_SECONDS)
        try:
            (seconds, micros), entries = await self._client.run(BOARD, (key,), arguments)
        except MemoryUnavailable:
            self._on_error()
            return None
        now, seen, posts = int(seconds) + int(micros) / 1e6, cursor, []
        for name, fields in entries:
            if (cursor := name.decode()) != seen:
                # Ids are rounded down, and a post must not seem older than it is.
                posted = (int(cursor.partition("-")[0]) + 1) / 1000
                posts.append((max(0, now - posted), fields[-1]))
        return cursor, posts

    async def close(self) -> None:
        await self._client.close()
