"""One process's database: its transactions, its batch writers, and their start and end."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection

from saar_router._database.batches import RETRY_SECONDS, BatchWriter, K, V
from saar_router._database.errors import DatabaseUnavailable
from saar_router._database.transactions import Transactions
from saar_router._database.url import parse_database_url

CLOSE_SECONDS = 5.0

log = logging.getLogger(__name__)


class Database(Transactions):
    """It is first contacted in the background, so a router starts while it is down."""

    def __init__(self, url: str) -> None:
        super().__init__(parse_database_url(url))
        self._writers: list[BatchWriter[Any, Any]] = []

    def writer(
        self,
        name: str,
        write: Callable[[Connection, dict[K, V]], None],
        merge: Callable[[V, V], V],
    ) -> BatchWriter[K, V]:
        """Call before `run`. The writer is then run, measured, and flushed at the end."""
        self._writers.append(writer := BatchWriter(self, name, write, merge))
        return writer

    async def run(self) -> None:
        await asyncio.gather(self._reach(), *(writer.run() for writer in self._writers))

    async def close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_SECONDS):
                await asyncio.gather(*(writer.flush_until_written() for writer in self._writers))
        for writer in self._writers:
            if writer.backlog:
                log.error("Stopping with %d rows of %s unwritten", writer.backlog, writer.name)
        self.disconnect()

    def readings(self) -> dict[tuple[str, ...], float]:
        readings: dict[tuple[str, ...], float] = {("database_errors",): self.failures}
        for writer in self._writers:
            readings["database_backlog_rows", writer.name] = writer.backlog
            readings["database_lost_entries", writer.name] = writer.lost
        return readings

    async def _reach(self) -> None:
        """Makes the tables, or shows a wrong password, before the first turn."""
        while True:
            with suppress(DatabaseUnavailable):
                return await self.read(lambda _: None)
            await asyncio.sleep(RETRY_SECONDS)
