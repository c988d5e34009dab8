"""Gathers rows behind the replies, and writes them in batches that count once each."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

from sqlalchemy import BigInteger, Column, Connection, Table, Text

from saar_router._database import dialects
from saar_router._database.errors import DatabaseUnavailable
from saar_router._database.schema import metadata
from saar_router._database.transactions import Transactions

FLUSH_SECONDS = 0.2
"""A router that is killed loses what it gathered in this time, and the batch on its way."""
RETRY_SECONDS = 1.0
MAX_BACKLOG = 100_000
_BATCH_ROWS = 1000

_WRITERS = Table(
    "saar_writers",
    metadata,
    Column("writer", Text, primary_key=True),
    Column("last_batch", BigInteger, nullable=False),
)

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

log = logging.getLogger(__name__)


class BatchWriter(Generic[K, V]):
    """`write` runs in a thread, in a transaction that also notes the batch's number.

    It should go through the rows in the order of their keys, or two routers can deadlock.
    `merge` gets the waiting value and a newer one of the same key.
    """

    def __init__(
        self,
        transactions: Transactions,
        name: str,
        write: Callable[[Connection, dict[K, V]], None],
        merge: Callable[[V, V], V],
        max_backlog: int = MAX_BACKLOG,
    ) -> None:
        self.name = name
        self.lost = 0
        self._transactions, self._write, self._merge = transactions, write, merge
        self._max_backlog = max_backlog
        self._id = f"{name}-{secrets.token_hex(12)}"
        self._last_batch = 0
        self._waiting: dict[K, V] = {}
        self._sealed: list[dict[K, V]] = []
        """The first may have been committed, so it is offered again unchanged."""
        self._has_rows = asyncio.Event()
        self._flushing = asyncio.Lock()

    @property
    def backlog(self) -> int:
        return len(self._waiting) + sum(map(len, self._sealed))

    def add(self, key: K, value: V) -> None:
        """Never waits."""
        if key in self._waiting:
            self._waiting[key] = self._merge(self._waiting[key], value)
        elif self.backlog < self._max_backlog:
            self._waiting[key] = value
            self._has_rows.set()
        else:
            self._lose("the backlog is full")

    async def flush(self) -> None:
        """Writes all that was added before the call, or raises DatabaseUnavailable and keeps it."""
        async with self._flushing:
            await self._write_sealed()
            rows, self._waiting = iter(self._waiting.items()), {}
            while batch := dict(islice(rows, _BATCH_ROWS)):
                self._sealed.append(batch)
            await self._write_sealed()

    async def run(self) -> None:
        while True:
            await self._has_rows.wait()
            await asyncio.sleep(FLUSH_SECONDS)
            self._has_rows.clear()
            await self.flush_until_written()

    async def flush_until_written(self) -> None:
        while True:
            with suppress(DatabaseUnavailable):
                return await self.flush()
            await asyncio.sleep(RETRY_SECONDS)

    async def _write_sealed(self) -> None:
        while self._sealed:
            batch = self._sealed[0]
            try:
                await self._transactions.write(partial(self._once, self._last_batch + 1, batch))
            except DatabaseUnavailable:
                raise
            except Exception as error:
                # A row that the database will never take must not hold up the others.
                self._sealed[:1] = self._halves(batch, error)
            else:
                self._last_batch += 1
                del self._sealed[0]

    def _once(self, number: int, batch: dict[K, V], connection: Connection) -> None:
        # The row's lock also makes a repeat wait for a first try that is still under way.
        note = dialects.insert(connection, _WRITERS).values(writer=self._id, last_batch=number)
        note = note.on_conflict_do_update(
            index_elements=["writer"],
            set_={"last_batch": number},
            where=_WRITERS.c.last_batch < number,
        )
        if connection.scalar(note.returning(_WRITERS.c.last_batch)):
            self._write(connection, batch)

    def _halves(self, batch: dict[K, V], error: Exception) -> list[dict[K, V]]:
        if len(batch) == 1:
            self._lose(f"a row was refused with {type(error).__name__}")
            return []
        rows = list(batch.items())
        return [dict(rows[: len(rows) // 2]), dict(rows[len(rows) // 2 :])]

    def _lose(self, cause: str) -> None:
        self.lost += 1
        if self.lost.bit_count() == 1:
            log.error("The record of %s has lost %d entries: %s", self.name, self.lost, cause)
