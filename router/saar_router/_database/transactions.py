"""Runs each transaction in a thread and under a deadline, so that no database holds up a turn."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from saar_router._database import dialects, schema
from saar_router._database.errors import DatabaseUnavailable
from saar_router._frames import drop_frames

DEADLINE_SECONDS = 10.0
_MIGRATION_SECONDS = 600.0
_AT_ONCE = 4
"""Of reads, and of writes: reports never keep a batch waiting."""
_VALUE_TOO_LARGE = "54000"

T = TypeVar("T")
Work = Callable[[Connection], T]

log = logging.getLogger(__name__)


class Transactions:
    def __init__(self, url: URL, deadline_seconds: float = DEADLINE_SECONDS) -> None:
        self.failures = 0
        self._engine = dialects.open_engine(url)
        self._password = url.password
        self._deadline_seconds = deadline_seconds
        self._slots = {writes: asyncio.Semaphore(_AT_ONCE) for writes in (False, True)}
        self._migration: asyncio.Task[None] | None = None
        self._failing = False

    @property
    def is_failing(self) -> bool:
        return self._failing

    async def read(self, work: Work[T]) -> T:
        """Raises DatabaseUnavailable, within the deadline. `work` runs in another thread."""
        return await self._transact(work, writes=False)

    async def write(self, work: Work[T]) -> T:
        """Like `read`, and commits. After DatabaseUnavailable it may or may not have done so."""
        return await self._transact(work, writes=True)

    def disconnect(self) -> None:
        if self._migration:
            self._migration.cancel()
        self._engine.dispose()

    async def _transact(self, work: Work[T], writes: bool) -> T:
        def checked(connection: Connection) -> T:
            schema.check_format(connection)
            return work(connection)

        try:
            async with asyncio.timeout(self._deadline_seconds), self._slots[writes]:
                await asyncio.shield(self._migrated())
                result = await _Job(self._engine, checked, writes, self._deadline_seconds).run()
        except TimeoutError:
            raise self._unavailable(f"no answer in {self._deadline_seconds:g} s") from None
        except DatabaseUnavailable as error:
            drop_frames(error)
            raise self._unavailable(str(error)) from None
        except DBAPIError as error:
            if _blames_the_values(error):
                raise
            drop_frames(error)
            raise self._unavailable(str(error.orig)) from None
        if self._failing:
            self._failing = False
            log.info("The database works again")
        return result

    def _migrated(self) -> asyncio.Task[None]:
        """A migration outlasts the deadline of those who wait for it."""
        if self._migration is None:
            self._migration = asyncio.create_task(self._migrate())
            self._migration.add_done_callback(self._forget_if_failed)
        return self._migration

    async def _migrate(self) -> None:
        if await _Job(self._engine, schema.is_behind, False, DEADLINE_SECONDS).run():
            await _Job(self._engine, schema.migrate, True, _MIGRATION_SECONDS).run()

    def _forget_if_failed(self, migration: asyncio.Task[None]) -> None:
        if (migration.cancelled() or migration.exception()) and migration is self._migration:
            self._migration = None

    def _unavailable(self, cause: str) -> DatabaseUnavailable:
        if self._password:
            cause = cause.replace(self._password, "***")
        cause = cause.partition("\n")[0]
        self.failures += 1
        # What comes back may be another database, or an older backup.
        if self._migration and self._migration.done():
            self._migration = None
        if not self._failing:
            self._failing = True
            log.warning("The database is unavailable, so what is to be written waits: %s", cause)
        return DatabaseUnavailable(cause)


def _blames_the_values(error: DBAPIError) -> bool:
    too_large = getattr(error.orig, "sqlstate", None) == _VALUE_TOO_LARGE
    return too_large or isinstance(error, DataError | IntegrityError)


class _Job(Generic[T]):
    """One transaction. It is interrupted when nobody waits for it any longer."""

    def __init__(self, engine: Engine, work: Work[T], writes: bool, seconds: float) -> None:
        self._engine, self._work, self._writes, self._seconds = engine, work, writes, seconds
        self._outcome = Future[T]()
        self._guard = threading.Lock()
        self._abandoned = False
        self._begun = False
        self._interrupt: Callable[[], None] | None = None

    async def run(self) -> T:
        # An executor's threads would keep the process from ending while one of them connects.
        threading.Thread(target=self._in_thread, name="database", daemon=True).start()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._outcome), self._seconds)
        finally:
            with self._guard, suppress(Exception):
                self._abandoned = True
                if self._interrupt:
                    self._interrupt()

    def _in_thread(self) -> None:
        if not self._outcome.set_running_or_notify_cancel():
            return
        try:
            try:
                result = self._transact()
            except DBAPIError as error:
                if self._begun or not error.connection_invalidated:
                    raise
                # The server had closed an idle connection.
                result = self._transact()
        except Exception as error:
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(result)

    def _transact(self) -> T:
        with self._engine.connect() as connection, dialects.interrupter(connection) as interrupt:
            with self._guard:
                if self._abandoned:
                    raise TimeoutError
                self._interrupt = interrupt
            try:
                with connection.begin():
                    dialects.begin(connection, self._writes, self._seconds)
                    self._begun = True
                    return self._work(connection)
            finally:
                with self._guard:
                    self._interrupt = None
