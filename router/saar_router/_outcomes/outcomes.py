"""One process's outcomes: turns and ratings in; sums for the report, and lessons, out."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import date

from saar_router._database.batches import FLUSH_SECONDS, BatchWriter
from saar_router._database.errors import DatabaseUnavailable
from saar_router._outcomes.lessons import Lessons
from saar_router._outcomes.record import Record, change_to, decode_record, share_of
from saar_router._outcomes.stores.contract import Change, Life, Row, Store, Sums
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.policy.routes import RoutingTable
from saar_router.resources.decision import SelectorType

_REFRESH_SECONDS = 0.5
_PATIENCE_SECONDS = 2.0
"""A session that is not found may be in another router's next batch."""
_ANSWER_SECONDS = 15
_START_SECONDS = 5
_CLOSE_SECONDS = 3
_EDITS_AT_ONCE = 250

log = logging.getLogger(__name__)


class OutcomesUnavailable(Exception):
    """The store did not answer. What was asked may have been done, and can be repeated."""


class AmbiguousSession(Exception):
    """More than one of the sessions that were asked for is on record."""


@asynccontextmanager
async def _reaching(seconds: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except (DatabaseUnavailable, MemoryUnavailable, TimeoutError) as error:
        raise OutcomesUnavailable from error


class Outcomes:
    def __init__(self, store: Store, current_table: Callable[[], RoutingTable]) -> None:
        self.lessons = Lessons(store)
        self.writer = BatchWriter("outcomes", self._write, Record.absorb, OutcomesUnavailable)
        """Takes what each turn adds to its session's record, by the session's `family`."""
        self._store, self._current_table = store, current_table
        self._id = secrets.token_hex(4)

    async def rate(self, sessions: Sequence[str], score: float, view: str | None) -> Record | None:
        """Rates the first of these sessions, or else the only one, that `view` finds on record."""
        async with _reaching(_ANSWER_SECONDS):
            await self.writer.flush()
            found = await self._find(sessions, view)
            if not found:
                return None
            if len(found) > 1 and sessions[0] not in found:
                raise AmbiguousSession
            session = next(filter(found.__contains__, sessions))
            return await self._rate(found[session].parent or session, score)

    async def sums(self, first: date, last: date) -> Iterable[tuple[Row, Sums]]:
        """They include all that this process has seen."""
        async with _reaching(_ANSWER_SECONDS):
            await self.writer.flush()
            return await self._store.sums(first, last)

    async def start(self) -> None:
        """So that the first sessions after a restart are not drawn blind."""
        await self._refresh(_START_SECONDS)

    async def run(self) -> None:
        await asyncio.gather(self.writer.run(), self._follow_lessons())

    async def close(self) -> None:
        with suppress(OutcomesUnavailable):
            async with _reaching(_CLOSE_SECONDS):
                await self.writer.flush()
        if self.writer.backlog:
            log.error("Stopping with the turns of %d sessions not in outcomes", self.writer.backlog)
        await self._store.close()

    async def _write(self, number: int, additions: dict[str, Record]) -> None:
        rated: dict[str, Record] = {}

        def edit(session: str, stored: bytes) -> Change | None:
            more = additions[session]
            record = decode_record(stored) if stored else Record.begun_like(more)
            if record.score is not None:
                rated[session] = record
            if not record.takes_batch(self._id, number):
                return None
            earlier_share = share_of(record)
            return change_to(record.absorb(more), earlier_share)

        async with _reaching(None):
            for life, alone in ((Life.SESSION, False), (Life.BRIEF, True)):
                sessions = [session for session, more in additions.items() if more.alone is alone]
                for start in range(0, len(sessions), _EDITS_AT_ONCE):
                    await self._store.edit(sessions[start : start + _EDITS_AT_ONCE], edit, life)
                    await asyncio.sleep(0)
            for session, record in rated.items():
                await self.lessons.teach(session, record)

    async def _find(self, sessions: Sequence[str], view: str | None) -> dict[str, Record]:
        deadline, pause = time.monotonic() + _PATIENCE_SECONDS, FLUSH_SECONDS / 4
        while True:
            is_last_try, stored = time.monotonic() > deadline, await self._store.read(sessions)
            records = {session: decode_record(each) for session, each in stored.items()}
            found = {key: each for key, each in records.items() if view in (None, each.caller)}
            if found or is_last_try:
                return found
            await asyncio.sleep(pause)
            pause *= 1.3

    async def _rate(self, session: str, score: float) -> Record | None:
        record: Record | None = None

        def edit(_: str, stored: bytes) -> Change | None:
            nonlocal record
            if not (record := decode_record(stored) if stored else None):
                return None
            earlier_share, record.score = share_of(record), score
            return change_to(record, earlier_share)

        await self._store.edit([session], edit)
        if record:
            await self.lessons.teach(session, record)
        return record

    async def _follow_lessons(self) -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            await self._refresh(None)

    async def _refresh(self, seconds: float | None) -> None:
        routes = self._current_table().routes.values()
        learning = [route.name for route in routes if route.selector.type is SelectorType.LEARNED]
        with suppress(OutcomesUnavailable):
            async with _reaching(seconds):
                await self.lessons.refresh(learning)
