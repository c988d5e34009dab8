"""Gathers rows behind the replies, and writes them in batches that count once each."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from itertools import islice
from typing import Generic, TypeVar

from saar_router._database.errors import DatabaseUnavailable

FLUSH_SECONDS = 0.2
"""A router that is killed loses what it gathered in this time, and the batch on its way."""
RETRY_SECONDS = 1.0
MAX_BACKLOG = 100_000
_BATCH_ROWS = 1000

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

log = logging.getLogger(__name__)


class BatchWriter(Generic[K, V]):
    """`send` gets each batch with a rising number, and must take no number twice.

    If it raises `unavailable`, it gets the same batch and number again later. `merge` gets the
    waiting value and a newer one of the same key.
    """

    def __init__(
        self,
        name: str,
        send: Callable[[int, dict[K, V]], Awaitable[None]],
        merge: Callable[[V, V], V],
        unavailable: type[Exception] = DatabaseUnavailable,
        max_backlog: int = MAX_BACKLOG,
    ) -> None:
        self.name = name
        self.lost = 0
        self._send, self._merge, self._unavailable = send, merge, unavailable
        self._max_backlog = max_backlog
        self._last_batch = 0
        self._waiting: dict[K, V] = {}
        self._sealed: list[dict[K, V]] = []
        """The first may have been committed, so it is offered again unchanged."""
        self._has_rows = asyncio.Event()
        self._flushing = asyncio.Lock()

    @property
    def backlog(self) -> int:
        return len(self._waiting) + sum(map(len, self._sealed))

    def readings(self) -> dict[tuple[str, ...], float]:
        return {
            ("database_backlog_rows", self.name): self.backlog,
            ("database_lost_entries", self.name): self.lost,
        }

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
        """Writes all that was added before the call, or raises `unavailable` and keeps it."""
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
            with suppress(self._unavailable):
                return await self.flush()
            await asyncio.sleep(RETRY_SECONDS)

    async def _write_sealed(self) -> None:
        while self._sealed:
            batch = self._sealed[0]
            try:
                await self._send(self._last_batch + 1, batch)
            except self._unavailable:
                raise
            except Exception as error:
                # A row that the database will never take must not hold up the others.
                self._sealed[:1] = self._halves(batch, error)
            else:
                self._last_batch += 1
                del self._sealed[0]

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
