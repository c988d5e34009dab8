"""The ledger in one process, bounded in count and age."""

import time
from bisect import insort
from collections import OrderedDict
from collections.abc import Callable
from itertools import islice

from cachetools import TTLCache

from saar_router.memory._ledger.contract import INDEX_LENGTH, PRESENCE_SECONDS, Batch

# Room for the indexes and tables that belong to no session.
_SHARED_NAMES = 4096


class LocalLedger:
    def __init__(
        self, ttl_seconds: float, max_traces: int, clock: Callable[[], float] = time.time
    ) -> None:
        self._clock = clock
        self._max_members = max_traces
        max_names = max_traces + _SHARED_NAMES
        self._traces = TTLCache[str, bytes](max_traces, ttl_seconds, clock)
        self._indexes = TTLCache[str, list[str]](max_names, ttl_seconds, clock)
        self._tables = TTLCache[str, dict[str, float]](max_names, ttl_seconds, clock)
        self._rosters = TTLCache[str, OrderedDict[str, float]](
            _SHARED_NAMES, PRESENCE_SECONDS, clock
        )

    async def append(self, batch: Batch) -> None:
        for trace in batch.traces:
            self._traces[trace.id] = trace.data
            for name in trace.indexes:
                index = self._indexes[name] = self._indexes.get(name, [])
                insort(index, trace.id)
                del index[:-INDEX_LENGTH]
        for name, amounts in batch.counts.items():
            table = self._tables.get(name, {})
            for field, amount in amounts.items():
                table[field] = table.get(field, 0.0) + amount
            while name in batch.fade_above and sum(table.values()) > batch.fade_above[name]:
                table = {field: count / 2 for field, count in table.items() if count >= 0.02}
            self._tables[name] = table
        for name, members in batch.seen.items():
            self._update_roster(name, members)

    def _update_roster(self, name: str, members: dict[str, bool]) -> None:
        roster = self._rosters[name] = self._rosters.get(name, OrderedDict())
        now = self._clock()
        for member, present in members.items():
            roster.pop(member, None)
            if present:
                roster[member] = now
        while roster and (
            len(roster) > self._max_members or next(iter(roster.values())) < now - PRESENCE_SECONDS
        ):
            roster.popitem(last=False)

    async def trace(self, trace_id: str) -> bytes | None:
        return self._traces.get(trace_id)

    async def traces(
        self, index: str, *, after: str | None, limit: int, newest_first: bool
    ) -> list[bytes]:
        ids = self._indexes.get(index, [])
        if newest_first:
            page = [trace_id for trace_id in reversed(ids) if after is None or trace_id < after]
        else:
            page = [trace_id for trace_id in ids if after is None or trace_id > after]
        return list(islice(filter(None, map(self._traces.get, page)), limit))

    async def counts(self, table: str) -> dict[str, float]:
        return dict(self._tables.get(table, {}))

    async def headcount(self, roster: str, within_seconds: float) -> int:
        since = self._clock() - within_seconds
        members = self._rosters.get(roster)
        return sum(seen >= since for seen in members.values()) if members else 0

    async def close(self) -> None:
        for cache in (self._traces, self._indexes, self._tables, self._rosters):
            cache.clear()
