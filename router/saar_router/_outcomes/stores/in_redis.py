"""Outcomes in Redis, in parts that a cluster spreads over its shards.

A part holds some of the records and the sums that they add up to, so both change in one script.
"""

import asyncio
import math
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zlib import crc32

import msgspec

from saar_router._outcomes.stores.contract import (
    KEPT_DAYS,
    KEPT_SECONDS,
    Change,
    Edit,
    Life,
    Row,
    Sums,
    lifetimes,
)
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.redis.client import Client
from saar_router.memory.redis.scripts import _READ_OUTCOMES, _SWAP_OUTCOMES, COUNTS, PREFIX

_SCOPES = [f"{PREFIX}{{outcomes1:{part}}}" for part in range(16)]
_MOST_TRIES = 30
_FIELD = msgspec.json.Decoder(tuple[int, Row])


class InRedis:
    def __init__(self, client: Client, ttl_seconds: float, on_error: Callable[[], None]) -> None:
        self._client, self._on_error = client, on_error
        self._ttls = lifetimes(ttl_seconds)

    async def read(self, keys: Sequence[str]) -> dict[str, bytes]:
        parts = await self._all(self._read(scope, names) for scope, names in _by_scope(keys))
        return {key: record for part in parts for key, record in part.items() if record}

    async def edit(self, keys: Sequence[str], edit: Edit, life: Life = Life.SESSION) -> None:
        ttl = math.ceil(self._ttls[life])
        await self._all(self._edit(scope, names, edit, ttl) for scope, names in _by_scope(keys))

    async def sums(self, first: date, last: date) -> list[tuple[Row, Sums]]:
        today = datetime.now(UTC).date()
        kept = (today - timedelta(back) for back in range(-1, KEPT_DAYS))
        found: list[tuple[Row, Sums]] = []
        # A day at a time, so that neither Redis nor this process keeps a turn waiting for long.
        for day in (each for each in kept if first <= each <= last):
            tables = (self._client.run(COUNTS, [f"{scope}day:{day}"], []) for scope in _SCOPES)
            found += _decoded(await self._all(tables))
        return found

    async def close(self) -> None:
        await self._client.close()

    async def _read(self, scope: str, keys: list[str]) -> dict[str, bytes]:
        records = await self._client.run(_READ_OUTCOMES, [scope + key for key in keys], [])
        return {key: record or b"" for key, record in zip(keys, records, strict=True)}

    async def _edit(self, scope: str, keys: list[str], edit: Edit, ttl: int) -> None:
        for tried in range(_MOST_TRIES):
            before = await self._read(scope, keys)
            changes = {key: change for key in keys if (change := edit(key, before[key]))}
            keys = await self._swap(scope, before, changes, ttl) if changes else []
            if not keys:
                return
            await asyncio.sleep(random.uniform(0, 0.003 * tried))
        raise MemoryUnavailable("other routers keep changing a record of outcomes")

    async def _swap(
        self, scope: str, before: dict[str, bytes], changes: dict[str, Change], ttl: int
    ) -> list[str]:
        """Gives the keys whose records had changed meanwhile."""
        keys = list(changes)
        days = sorted({row.day for change in changes.values() for row, _ in change.sums})
        entries = [
            (before[key].decode(), record.decode(), list(_additions(sums, days)))
            for key, (record, sums) in changes.items()
        ]
        lost = await self._client.run(
            _SWAP_OUTCOMES,
            [*(scope + key for key in keys), *(f"{scope}day:{day}" for day in days)],
            [msgspec.msgpack.encode(entries), ttl, KEPT_SECONDS],
        )
        return [keys[place - 1] for place in lost]

    async def _all(self, calls: Iterable[Awaitable[Any]]) -> list[Any]:
        """Waits for every call, so that none still runs when a failed edit is repeated."""
        results = await asyncio.gather(*calls, return_exceptions=True)
        for result in results:
            if isinstance(result, MemoryUnavailable):
                self._on_error()
            if isinstance(result, BaseException):
                raise result
        return results


def _by_scope(keys: Iterable[str]) -> Iterable[tuple[str, list[str]]]:
    scopes = defaultdict(list)
    for key in keys:
        scopes[_SCOPES[crc32(key.encode()) % len(_SCOPES)]].append(key)
    return scopes.items()


def _additions(sums: Iterable[tuple[Row, Sums]], days: list[str]) -> Iterator[tuple[int, str, str]]:
    for row, amounts in sums:
        for place, amount in enumerate(amounts):
            if amount:
                field = msgspec.json.encode((place, row)).decode()
                yield days.index(row.day) + 1, field, repr(amount)


def _decoded(tables: Iterable[list[bytes]]) -> Iterator[tuple[Row, Sums]]:
    fields = defaultdict[bytes, float](float)
    for table in tables:
        for field, amount in zip(table[::2], table[1::2], strict=True):
            fields[field] += float(amount)
    for field, total in fields.items():
        place, row = _FIELD.decode(field)
        if place < len(Sums._fields):
            yield row, Sums(**{Sums._fields[place]: total})
