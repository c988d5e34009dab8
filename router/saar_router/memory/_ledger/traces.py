"""Traces in one process, bounded in count and age, with the tables that expire as they do."""

from bisect import bisect_left, bisect_right
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from itertools import islice

from cachetools import TTLCache

from saar_router.memory._ledger.contract import StoredTrace
from saar_router.memory._ledger.tables import added

_SPARE_TABLES = 4096


class Traces:
    def __init__(self, ttl_seconds: float, max_traces: int, clock: Callable[[], float]) -> None:
        self._ttl = ttl_seconds
        self._max_traces = max_traces
        self._clock = clock
        self._kept = OrderedDict[str, tuple[float, StoredTrace]]()
        self._indexes: dict[str, list[str]] = {}
        """Sorted ids. Those of dropped traces stay until they are half of an index."""
        self._dropped = Counter[str]()
        self._tables = TTLCache[str, dict[str, float]](
            max_traces + _SPARE_TABLES, ttl_seconds, clock
        )

    def add(self, traces: list[StoredTrace]) -> None:
        now = self._clock()
        for trace in traces:
            self._kept[trace.id] = now, trace
            self._kept.move_to_end(trace.id)
            for name in trace.indexes:
                ids = self._indexes.setdefault(name, [])
                place = bisect_left(ids, trace.id)
                if ids[place : place + 1] != [trace.id]:
                    ids.insert(place, trace.id)
        self._trim()

    def get(self, trace_id: str) -> bytes | None:
        self._trim()
        found = self._kept.get(trace_id)
        return found[1].data if found else None

    def page(self, index: str, after: str | None, limit: int, newest_first: bool) -> list[bytes]:
        self._trim()
        ids = self._indexes.get(index, [])
        if newest_first:
            places = range(len(ids) if after is None else bisect_left(ids, after))[::-1]
        else:
            places = range(bisect_right(ids, after or ""), len(ids))
        found = filter(None, (self._kept.get(ids[place]) for place in places))
        return [trace.data for _, trace in islice(found, limit)]

    def count(self, table: str, amounts: Mapping[str, float], fade_above: float | None) -> None:
        self._tables[table] = added(self._tables.get(table, {}), amounts, fade_above)

    def counts(self, table: str) -> dict[str, float]:
        return dict(self._tables.get(table, {}))

    def clear(self) -> None:
        for part in (self._kept, self._indexes, self._dropped, self._tables):
            part.clear()

    def _trim(self) -> None:
        expired = self._clock() - self._ttl
        while self._kept and (
            len(self._kept) > self._max_traces or next(iter(self._kept.values()))[0] <= expired
        ):
            _, (_, trace) = self._kept.popitem(last=False)
            for name in trace.indexes:
                self._dropped[name] += 1
                if 2 * self._dropped[name] >= len(self._indexes.get(name, ())):
                    self._sweep(name)

    def _sweep(self, index: str) -> None:
        del self._dropped[index]
        if ids := [each for each in self._indexes.pop(index, ()) if each in self._kept]:
            self._indexes[index] = ids
