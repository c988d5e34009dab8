"""Spend in Redis, in parts that a cluster spreads over its shards: a hash for each part and day."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any
from zlib import crc32

import msgspec

from saar_router._database.batches import BatchWriter
from saar_router._spend.contract import Amounts, Key, Question, Sums
from saar_router._spend.in_process import MAX_ROWS, MAX_ROWS_A_DAY, OTHER_USERS, days_asked, summed
from saar_router._spend.threads import in_report_thread
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.redis.client import Argument, Client
from saar_router.memory.redis.scripts import _ADD_SPEND, COUNTS, PREFIX

PARTS = 16
_WRITER_SECONDS = 7 * 24 * 3600
"""A batch that is repeated later than this would count twice."""

_SCOPES = [f"{PREFIX}{{spend1:{part}}}" for part in range(PARTS)]
_NAMES = msgspec.json.Decoder(tuple[str, str, str, str])


class InRedis:
    lasting = False

    def __init__(
        self,
        client: Client,
        on_error: Callable[[], None],
        max_rows_a_day: int = MAX_ROWS_A_DAY,
        max_rows: int = MAX_ROWS,
    ) -> None:
        self.writer = BatchWriter("spend", self._send, Amounts.plus, MemoryUnavailable)
        self._client, self._on_error = client, on_error
        self._limits = (_WRITER_SECONDS, max_rows_a_day // PARTS, max_rows // PARTS)
        self._id = secrets.token_hex(8)

    def add(self, key: Key, amounts: Amounts) -> None:
        self.writer.add(key, amounts)

    async def flush(self) -> None:
        await self.writer.flush()

    async def sums(self, question: Question) -> Sums:
        parts = await self._all(self._read(scope, question) for scope in _SCOPES)
        rows = (row for part in parts for day, fields in part for row in _decoded(day, fields))
        return await in_report_thread(summed, question, rows)

    async def close(self) -> None:
        with suppress(MemoryUnavailable):
            await self.flush()
        await self._client.close()

    async def _send(self, number: int, rows: dict[Key, Amounts]) -> None:
        parts = defaultdict[str, list[Argument]](list)
        for key, amounts in rows.items():
            scope = _SCOPES[crc32(f"{key.caller}\n{key.user}".encode()) % PARTS]
            crowd = key._replace(user=key.user and OTHER_USERS)
            names = (msgspec.json.encode(each[1:]) for each in (key, crowd))
            parts[scope] += (key.day, *names, " ".join(map(str, amounts)))
        await self._all(
            self._client.run(
                _ADD_SPEND,
                [f"{scope}writer:{self._id}", f"{scope}days"],
                [number, *self._limits, *values],
            )
            for scope, values in parts.items()
        )

    async def _read(self, scope: str, question: Question) -> list[tuple[str, list[bytes]]]:
        """A day at a time, so that no turn waits long for Redis."""
        kept = await self._client.run(COUNTS, [f"{scope}days"], [])
        return [
            (day, await self._client.run(COUNTS, [f"{scope}days:{day}"], []))
            for day in days_asked(question, map(bytes.decode, kept[::2]))
        ]

    async def _all(self, calls: Iterable[Awaitable[Any]]) -> list[Any]:
        try:
            return await asyncio.gather(*calls)
        except MemoryUnavailable:
            self._on_error()
            raise


def _decoded(day: str, fields: list[bytes]) -> Iterator[tuple[Key, Amounts]]:
    for names, amounts in zip(fields[::2], fields[1::2], strict=True):
        known = amounts.split()[: len(Amounts._fields)]
        yield Key(day, *_NAMES.decode(names)), Amounts(*map(int, known))
