"""One process's database: its transactions, its batch writers, and their start and end."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Executable, Table, Text

from saar_router._database import dialects
from saar_router._database.batches import RETRY_SECONDS, BatchWriter, K, V
from saar_router._database.errors import DatabaseUnavailable
from saar_router._database.schema import metadata
from saar_router._database.transactions import Transactions
from saar_router._database.url import parse_database_url

CLOSE_SECONDS = 5.0

_WRITERS = Table(
    "saar_writers",
    metadata,
    Column("writer", Text, primary_key=True),
    Column("last_batch", BigInteger, nullable=False),
)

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
        """Call before `run`. The writer is then run, measured, and flushed at the end.

        `write` runs in a thread, once for each batch. It should go through the rows in the order
        of their keys, or two routers can deadlock.
        """
        writer_id = f"{name}-{secrets.token_hex(12)}"

        async def send(number: int, rows: dict[K, V]) -> None:
            def once(connection: Connection) -> None:
                batch = {"writer": writer_id, "last_batch": number}
                if connection.scalar(_note_batch(connection), batch) is not None:
                    write(connection, rows)

            await self.write(once)

        self._writers.append(writer := BatchWriter(name, send, merge))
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
            readings |= writer.readings()
        return readings

    async def _reach(self) -> None:
        """Makes the tables, or shows a wrong password, before the first turn."""
        while True:
            with suppress(DatabaseUnavailable):
                return await self.read(lambda _: None)
            await asyncio.sleep(RETRY_SECONDS)


@dialects.statement
def _note_batch(is_sqlite: bool) -> Executable:
    """Returns a row for a new batch. The row's lock makes a repeat wait for a first try."""
    note = dialects.insert(is_sqlite, _WRITERS)
    number = note.excluded.last_batch
    return note.on_conflict_do_update(
        index_elements=["writer"], set_={"last_batch": number}, where=_WRITERS.c.last_batch < number
    ).returning(_WRITERS.c.last_batch)
