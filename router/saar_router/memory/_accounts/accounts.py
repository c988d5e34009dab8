"""The accounts of all callers that have a budget or a limit."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from saar_router.memory._accounts.account import Account, Books
from saar_router.memory._accounts.contract import Terms, terms_of
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.redis.url import parse_redis_url
from saar_router.resources._caller import Caller

if TYPE_CHECKING:
    from saar_router.memory.redis._accounts import RedisAccounts

_FIRST_READING_SECONDS = 3


def open_redis_accounts(redis_url: str | None) -> "RedisAccounts | None":
    """Redis is first contacted when a caller has a limit."""
    if not redis_url:
        return None
    # redis-py is slow to import, and a router on a laptop does without it.
    from saar_router.memory.redis._accounts import RedisAccounts
    from saar_router.memory.redis.client import Client

    return RedisAccounts(Client(parse_redis_url(redis_url)))


class Accounts:
    def __init__(self, books: Books) -> None:
        self.by_caller: dict[str, Account] = {}
        self.books = books
        self._tending: asyncio.Task[None] | None = None

    async def follow(self, callers: Mapping[str, Caller]) -> None:
        """A new budget gets a moment to learn what has been spent in its period."""
        accounts, readings = {}, []
        for name, caller in callers.items():
            if (terms := terms_of(caller.spec)) == Terms():
                continue
            before = self.by_caller.get(name)
            account = accounts[name] = before or Account(name, terms, self.books)
            if terms.period and (before is None or before.terms != terms):
                readings.append(account.read_record(anew=True))
            account.terms = terms
        if readings:
            await asyncio.wait(readings, timeout=_FIRST_READING_SECONDS)
        self.by_caller = accounts
        if accounts and self._tending is None:
            self._tending = self.books.spawn(self._tend())

    async def _tend(self) -> None:
        while True:
            for account in self.by_caller.values():
                account.tend()
            if self.by_caller and self.books.redis:
                with suppress(MemoryUnavailable):
                    await self._count_routers(self.books.redis)
            await asyncio.sleep(1)

    async def _count_routers(self, redis: "RedisAccounts") -> None:
        routers, has_forgotten = await redis.count_routers()
        if not has_forgotten:
            self.books.routers = routers
            return
        # Another router may have restored a caller's total, which hides the loss of its users.
        for account in self.by_caller.values():
            account.tell_all()

    async def close(self) -> None:
        if self.books.redis:
            await self.books.redis.close()
