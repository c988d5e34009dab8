"""The ledger in one process."""

import time
from collections.abc import Callable

from saar_router.memory._ledger.contract import USUAL_ROSTERS, Batch, RosterLimits
from saar_router.memory._ledger.lasting import Lasting, lasts
from saar_router.memory._ledger.presence import Presence
from saar_router.memory._ledger.traces import Traces


class LocalLedger:
    def __init__(
        self,
        ttl_seconds: float,
        max_traces: int,
        clock: Callable[[], float] = time.time,
        *,
        rosters: RosterLimits = USUAL_ROSTERS,
    ) -> None:
        self._traces = Traces(ttl_seconds, max_traces, clock)
        self._presence = Presence(rosters, clock)
        self._lasting = Lasting()

    async def append(self, batch: Batch) -> None:
        self._traces.add(batch.traces)
        for table, amounts in batch.counts.items():
            self._home_of(table).count(table, amounts, batch.fade_above.get(table))
        for roster, members in batch.seen.items():
            self._presence.update(roster, members)

    async def trace(self, trace_id: str) -> bytes | None:
        return self._traces.get(trace_id)

    async def traces(
        self, index: str, *, after: str | None, limit: int, newest_first: bool
    ) -> list[bytes]:
        return self._traces.page(index, after, limit, newest_first)

    async def counts(self, table: str) -> dict[str, float]:
        return self._home_of(table).counts(table)

    async def headcount(self, roster: str, within_seconds: float) -> int:
        return self._presence.headcount(roster, within_seconds)

    async def close(self) -> None:
        for part in (self._traces, self._presence, self._lasting):
            part.clear()

    def _home_of(self, table: str) -> Lasting | Traces:
        return self._lasting if lasts(table) else self._traces
