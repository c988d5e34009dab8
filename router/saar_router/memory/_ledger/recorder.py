"""Gathers traces and counts, and writes them to the ledger behind the requests."""

import asyncio
from contextlib import suppress

from saar_router.memory._ledger import tables
from saar_router.memory._ledger.contract import Batch, Ledger, StoredTrace
from saar_router.memory._ledger.trace import Trace
from saar_router.memory._sessions.contract import MemoryUnavailable

FLUSH_SECONDS = 0.05
"""A router that is killed loses what it gathered since the last flush."""
MAX_WAITING = 10_000
"""While the ledger is unreachable, this many traces and sessions' counts wait for it."""


class Recorder:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.batch = Batch()
        self._unsent: Batch | None = None
        self._flushing = asyncio.Lock()

    def add(self, trace: Trace, encoded: bytes) -> None:
        batch = self.batch
        has_room = len(batch.traces) < MAX_WAITING
        if has_room:
            batch.traces.append(StoredTrace(trace.id, encoded, tables.indexes_of(trace)))
        totals = batch.counts[tables.TOTALS]
        for pool, counts in tables.counts_of(trace):
            group = f"|{pool}|{trace.decision}|{trace.caller}"
            for name, amount in counts.items():
                if amount:
                    totals[name + group] += amount
            if trace.session_id and has_room:
                session = batch.counts[tables.session_table(trace.session_id)]
                for name in (*tables.SESSION_COUNTS, "errors"):
                    if amount := counts.get(name, 0):
                        session[f"{name}|{pool}|{trace.caller}"] += amount

    def note_presence(self, roster: str, member: str, present: bool) -> None:
        members = self.batch.seen[roster]
        if len(members) < MAX_WAITING or member in members:
            members[member] = present

    async def flush(self) -> None:
        """Raises MemoryUnavailable, and then keeps the batch for the next try."""
        # A reader that hangs up would leave a batch that the ledger took to be offered again.
        await asyncio.shield(self._flush())

    async def _flush(self) -> None:
        async with self._flushing:
            if self._unsent:
                await self._ledger.append(self._unsent)
            self._unsent, self.batch = self.batch, Batch()
            if self._unsent:
                await self._ledger.append(self._unsent)
            self._unsent = None

    async def run(self) -> None:
        # Reading the totals lifts the expiry that an earlier release gave them.
        with suppress(MemoryUnavailable):
            await self._ledger.counts(tables.TOTALS)
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            with suppress(MemoryUnavailable):
                await self._flush()
