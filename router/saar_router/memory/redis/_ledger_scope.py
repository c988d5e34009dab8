"""Traces and counters in one scope of Redis, so that a batch is one script call."""

import asyncio
import math
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import msgspec

from saar_router.memory._ledger import lasting
from saar_router.memory._ledger.contract import Batch, RosterLimits
from saar_router.memory._ledger.tables import TOTALS
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.redis.client import Argument, Client
from saar_router.memory.redis.scripts import APPEND, COUNTS, HEADCOUNT, PREFIX, TRACES

# Redis serves nothing else during a script, so the batch that follows an outage goes in parts.
_PART_SIZE = 250
_RETRY_SECONDS = 0.25
_KEEPING_SECONDS = 60

SINGLE_SCOPE = "ledger"

_Part = tuple[list[str], list[Argument]]


class LedgerScope:
    """A batch counts exactly once.

    When no reply comes, Redis may or may not have stored it. So that very batch is repeated under
    its number, which Redis takes only once.
    """

    def __init__(
        self,
        client: Client,
        name: str,
        ttl_seconds: float,
        max_traces: int,
        on_error: Callable[[], None],
        rosters: RosterLimits,
        *,
        sharing_rows: int = 1,
    ) -> None:
        """The totals' rows are divided among `sharing_rows` scopes."""
        self._client = client
        self._scope = scope = f"{PREFIX}{{{name}}}"
        self._table, self._roster = f"{scope}table:", f"{scope}roster:"
        self._trace_keys = (f"{scope}traces", f"{scope}times", f"{scope}indexes")
        self._lasting_keys = (f"{scope}lasting", f"{scope}rows", self._table + TOTALS)
        self._ttl = math.ceil(ttl_seconds * 1000)
        self._limits = {
            "ttl": self._ttl,
            "max_traces": max_traces,
            "presence": math.ceil(rosters.seconds * 1000),
            "max_members": rosters.members,
            "max_tables": lasting.MAX_TABLES,
            "max_rows": max(1, lasting.MAX_ROWS // sharing_rows),
            "kept_rows": max(1, lasting.KEPT_ROWS // sharing_rows),
        }
        self._on_error = on_error
        self._writer_key = f"{scope}writer:{secrets.token_hex(8)}"
        self._numbers = count(1)
        self._unconfirmed = deque[_Part]()
        self._sending = asyncio.Lock()
        self._repeater: asyncio.Task[None] | None = None

    @property
    def backlog(self) -> int:
        """The script calls that Redis has not confirmed."""
        return len(self._unconfirmed)

    def take(self, batch: Batch) -> None:
        self._unconfirmed.extend(self._parts(batch))

    async def trace(self, trace_id: str) -> bytes | None:
        return next((data for _, data in await self._fetch_traces(trace_id)), None)

    async def counts(self, table: str) -> dict[str, float]:
        reply = await self._run(COUNTS, self._keys_to_read(table), [])
        return {
            field.decode(): float(amount)
            for field, amount in zip(reply[::2], reply[1::2], strict=True)
        }

    async def headcount(self, roster: str, within_seconds: float) -> int:
        return int(await self._run(HEADCOUNT, [self._roster + roster], [within_seconds * 1000]))

    async def finish(self) -> None:
        if self._repeater:
            self._repeater.cancel()
        with suppress(MemoryUnavailable):
            await self.send_unconfirmed()

    async def keep_totals(self) -> None:
        """In a rollout, the last write may be an earlier release's, which sets an expiry.

        A read lifts it. The other lasting tables are read all the time anyway.
        """
        while True:
            await asyncio.sleep(max(_RETRY_SECONDS, min(_KEEPING_SECONDS, self._ttl / 3000)))
            with suppress(MemoryUnavailable):
                await self._client.run(COUNTS, self._keys_to_read(TOTALS), [])

    def _parts(self, batch: Batch) -> Iterator[_Part]:
        tables = list(batch.counts)
        rosters = dict(batch.seen)
        for start in range(0, max(len(batch.traces), len(tables), 1), _PART_SIZE):
            names = tables[start : start + _PART_SIZE]
            header = {
                **self._limits,
                "number": next(self._numbers),
                "tables": [
                    (lasting.lasts(name), batch.counts[name], batch.fade_above.get(name))
                    for name in names
                ],
                "rosters": list(rosters.values()),
            }
            keys = [self._writer_key, *self._trace_keys, f"{self._scope}limit", *self._lasting_keys]
            keys += [self._table + name for name in names] + [
                self._roster + name for name in rosters
            ]
            arguments: list[Argument] = [msgspec.msgpack.encode(header)]
            for trace in batch.traces[start : start + _PART_SIZE]:
                indexes = "\t".join(map(_index_name, trace.indexes))
                arguments += (trace.id, b"%b\n%b" % (indexes.encode(), trace.data))
            yield keys, arguments
            rosters = {}

    async def send_or_repeat(self) -> None:
        try:
            with suppress(MemoryUnavailable):
                await self.send_unconfirmed()
        finally:
            if self._unconfirmed and (self._repeater is None or self._repeater.done()):
                self._repeater = asyncio.create_task(self._repeat())

    async def send_unconfirmed(self) -> None:
        async with self._sending:
            while self._unconfirmed:
                await self._run(APPEND, *self._unconfirmed[0])
                self._unconfirmed.popleft()

    async def _repeat(self) -> None:
        while self._unconfirmed:
            await asyncio.sleep(_RETRY_SECONDS)
            with suppress(MemoryUnavailable):
                await self.send_unconfirmed()

    async def page(
        self, index: str, after: str | None, limit: int, newest_first: bool
    ) -> list[tuple[str, bytes]]:
        return await self._fetch_traces(_index_name(index), after or "", limit, int(newest_first))

    async def _fetch_traces(self, *query: Argument) -> list[tuple[str, bytes]]:
        found = await self._run(TRACES, self._trace_keys, [self._ttl, *query])
        return [(trace_id.decode(), record.partition(b"\n")[2]) for trace_id, record in found]

    async def _run(self, script: str, keys: Sequence[str], arguments: Sequence[Argument]) -> Any:
        try:
            return await self._client.run(script, keys, arguments)
        except MemoryUnavailable:
            self._on_error()
            raise

    def _keys_to_read(self, table: str) -> list[str]:
        key = self._table + table
        return [key, self._lasting_keys[0]] if lasting.lasts(table) else [key]


def _index_name(name: str) -> str:
    """Without the tab and the newline that separate names in Redis."""
    return name if name.isprintable() else ascii(name)
