"""One process's record of spend, in the most lasting store that it has."""

import asyncio
from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING

from saar_router._database.errors import DatabaseUnavailable
from saar_router._spend.contract import Question, SpendUnavailable, Store, Sums
from saar_router._spend.entries import entries_of
from saar_router._spend.in_process import InProcess
from saar_router.memory._ledger.trace import Trace
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.redis.url import parse_redis_url

if TYPE_CHECKING:
    from saar_router._database.database import Database
    from saar_router._spend.in_redis import InRedis

_ANSWER_SECONDS = 15


class Spend:
    def __init__(
        self,
        database: "Database | None",
        redis_url: str | None,
        on_memory_error: Callable[[], None],
    ) -> None:
        """The libraries for both stores are slow to import, and a laptop does without them."""
        self._store: Store = InProcess()
        self._in_redis: InRedis | None = None
        if database:
            from saar_router._spend.in_database import InDatabase

            self._store = InDatabase(database)
        elif redis_url:
            from saar_router._spend import in_redis
            from saar_router.memory.redis.client import Client

            client = Client(parse_redis_url(redis_url))
            self._store = self._in_redis = in_redis.InRedis(client, on_memory_error)

    @property
    def lasting(self) -> bool:
        return self._store.lasting

    def record(self, trace: Trace) -> None:
        for key, amounts in entries_of(trace):
            self._store.add(key, amounts)

    async def sums(self, question: Question) -> Sums:
        """They include all that this process has recorded. Raises SpendUnavailable."""
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                await self._store.flush()
                return await self._store.sums(question)
        except (DatabaseUnavailable, MemoryUnavailable, TimeoutError) as error:
            raise SpendUnavailable from error

    async def by_user(self, caller: str, since: date) -> dict[str, int]:
        """In billionths. What the caller spent for no user is under the empty name."""
        sums = await self.sums(Question(("user",), since, date.max, caller))
        return {user: amounts.cost for (user,), amounts in sums.items()}

    # A database runs, measures and closes its writers itself.

    async def run(self) -> None:
        if self._in_redis:
            await self._in_redis.writer.run()

    def readings(self) -> dict[tuple[str, ...], float]:
        return self._in_redis.writer.readings() if self._in_redis else {}

    async def close(self) -> None:
        if self._in_redis:
            await self._in_redis.close()
