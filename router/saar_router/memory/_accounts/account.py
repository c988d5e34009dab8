"""One caller's account: in Redis while that answers, and otherwise in this process.

Spend is counted in three places, each of which may lack some of it: Redis, the routers and the
record of spend. None of them counts too much, so the highest figure is always taken.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

from saar_router.memory._accounts.contract import WHOLE_CALLER, Answer, Ask, Hold, Obstacle, Terms
from saar_router.memory._accounts.periods import Span, span_at
from saar_router.memory._accounts.tally import Tally
from saar_router.memory._sessions.contract import MemoryUnavailable

if TYPE_CHECKING:
    from saar_router.memory.redis._accounts import RedisAccounts, Reply

IDLE_RENEWAL_SECONDS = 5
RESTORING_SECONDS = 1.5
"""After Redis is found to have lost spend, requests wait this long for others to restore it."""
_RECORD_PAUSES = (5, 30, 300)
"""Between readings of the record after a loss: other routers' rows may take a while to reach it."""

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


@dataclass(kw_only=True)
class Books:
    """What the accounts of one process share."""

    redis: "RedisAccounts | None"
    recorded: Callable[[str, date], Awaitable[dict[str, int] | None]]
    """A caller's spend since a day, by user. None while the record cannot be read."""
    spawn: Spawn
    on_error: Callable[[], None]
    routers: int = 1
    """The router processes, when they were last counted."""
    readers: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))


class Account:
    def __init__(self, name: str, terms: Terms, books: Books) -> None:
        self.name = name
        self.terms = terms
        self.is_alone = False
        """Redis did not answer last time, so this process goes by its share."""
        self.restores = 0
        self._books = books
        self._tally = Tally()
        self._renewal_due = 0.0
        self._span_in_redis: Span | None = None
        self._reading: asyncio.Task[None] | None = None
        self._reading_due = self._awaited_until = -math.inf
        self._readings = 0

    def span_at(self, now: float) -> Span | None:
        return span_at(self.terms.period, now) if self.terms.period else None

    def spent(self, span: Span | None, user: str = WHOLE_CALLER) -> int:
        return self._tally.spend[span].known[user]

    async def take(self, hold: Hold, ask: Ask) -> Answer:
        """Checks and reserves in one step. For an open hold, only the money is checked again."""
        books = self._books
        if books.redis is None:
            return self._tally.take(self.terms, hold, ask, time.time())
        try:
            answer = await self._take_shared(books.redis, hold, ask)
            wait = self._awaited_until - time.monotonic()
            if wait > 0 and answer.obstacle is not Obstacle.SPENT:
                await asyncio.sleep(wait)
                answer = await self._take_shared(books.redis, hold, ask)
        except MemoryUnavailable:
            self._note_outage()
            return self._tally.take(self.terms, hold, ask, time.time(), books.routers)
        return answer

    async def _take_shared(self, redis: "RedisAccounts", hold: Hold, ask: Ask) -> Answer:
        known = self._known(hold.span, hold.budgets)
        hold.amount = ask.amount  # A renewal that leaves meanwhile must not undo this.
        reply = await redis.take(self.name, self.terms, hold, ask, known)
        spent = self._hear(hold.span, known, reply)
        obstacle, retry_after, requests, tokens, reserved = reply[2:]
        hold.amount = reserved
        if not obstacle:
            self._tally.admit(hold, reserved, time.time())
        cause = Obstacle(obstacle.decode()) if obstacle else None
        return Answer(spent, cause, retry_after, requests, tokens)

    def settle(self, hold: Hold, cost: int, tokens: int) -> None:
        """Never waits."""
        self._tally.release(hold, tokens, time.time())
        if (redis := self._books.redis) is None:
            self._tally.spend[hold.span].known.update(dict.fromkeys(hold.budgets, cost))
            return
        known = self._known(hold.span, hold.budgets)
        reply = redis.settle(self.name, hold, cost, tokens if self.terms.tokens else None, known)
        reply.add_done_callback(partial(self._after_settling, hold, cost, known))

    def _after_settling(self, hold: Hold, cost: int, known: dict[str, int], reply: "Reply") -> None:
        spend = self._tally.spend[hold.span]
        if reply.exception():
            self._note_outage()
            spend.add_unshared(hold, cost)
            return
        self._hear(hold.span, known, reply.result())
        if cost and not reply.result()[2]:
            # Redis lost the hold, or this command came twice. A least figure is right for both.
            spend.raise_to({user: spent + cost for user, spent in known.items()})
            self._renewal_due = 0

    async def look(self, span: Span | None, users: Iterable[str]) -> dict[str, int]:
        """What they have spent. It reserves nothing, and counts as no request."""
        known = self._known(span, users)
        if redis := self._books.redis:
            with suppress(MemoryUnavailable):
                return self._hear(span, known, await redis.renew(self.name, span, (), known))
        spend = self._tally.spend[span]
        return {user: spend.assuming(self._books.routers, user) for user in known}

    def tend(self) -> None:
        """Called every second."""
        now, span = time.monotonic(), self.span_at(time.time())
        spends, holds = self._tally.spend, self._tally.holds
        for ended in spends.keys() - {span, *(hold.span for hold in holds)}:
            del spends[ended]
        if span and now >= self._reading_due:
            self.read_record()
        if holds or now >= self._renewal_due:
            self._renew(span, [WHOLE_CALLER, *spends[span].unshared] if span else [])

    def tell_all(self) -> None:
        """Raises the spend in Redis to what this process knows, for every user."""
        if span := self.span_at(time.time()):
            self._renew(span, [WHOLE_CALLER, *self._tally.spend[span].known])

    def _renew(self, span: Span | None, users: Iterable[str]) -> None:
        if (redis := self._books.redis) is None:
            return
        self._renewal_due = time.monotonic() + IDLE_RENEWAL_SECONDS - 1
        known = self._known(span, users)

        def after(reply: "Reply") -> None:
            if reply.exception():
                self._note_outage()
            else:
                self._hear(span, known, reply.result())

        redis.renew(self.name, span, self._tally.holds, known).add_done_callback(after)

    def _known(self, span: Span | None, users: Iterable[str]) -> dict[str, int]:
        known = self._tally.spend[span].known
        return {user: known[user] for user in users}

    def _hear(self, span: Span | None, told: dict[str, int], reply: list[Any]) -> dict[str, int]:
        spend, spent = self._tally.spend[span], dict(zip(told, reply[0], strict=True))
        spend.raise_to(spent)
        for user in told if spend.unshared else ():
            spend.unshared.pop(user, None)
        # Mending a loss finds Redis behind too, which is no second loss.
        now = time.monotonic()
        if is_loss := reply[1] and span == self._span_in_redis and now > self._awaited_until:
            self.restores += 1
            self._awaited_until = now + RESTORING_SECONDS
        if span and (is_loss or self.is_alone):
            self.tell_all()
            self.read_record(anew=True)
        self.is_alone, self._span_in_redis = False, span
        return spent

    def _note_outage(self) -> None:
        self.is_alone, self._renewal_due = True, 0
        self._books.on_error()

    def read_record(self, *, anew: bool = False) -> asyncio.Task[None]:
        if anew:
            self._readings = 0
        if self._reading is None:
            self._reading = self._books.spawn(self._read_record())
        return self._reading

    async def _read_record(self) -> None:
        try:
            async with self._books.readers:
                span = self.span_at(time.time())
                by_user = await self._books.recorded(self.name, span.first_day) if span else None
            pause = _RECORD_PAUSES[min(self._readings, len(_RECORD_PAUSES) - 1)]
            self._reading_due = time.monotonic() + (_RECORD_PAUSES[0] if by_user is None else pause)
            if by_user is None or span != self.span_at(time.time()):
                return
            self._readings += 1
            figures = Counter(by_user if self.terms.per_user is not None else {})
            figures[WHOLE_CALLER] = sum(by_user.values())
            if raised := self._tally.spend[span].raise_to(figures):
                await self.look(span, raised)
        finally:
            self._reading = None
