"""Keeps Lookahead's statistics flowing: counts go out in batches, outlooks are built behind."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from saar_router.memory._ledger.contract import Batch, Ledger
from saar_router.memory._ledger.recorder import Recorder
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.policy._lookahead.habits import FADE_ABOVE
from saar_router.policy._lookahead.learning import learns
from saar_router.policy._lookahead.outlook import Outlook
from saar_router.policy.routes import Route, RoutingTable
from saar_router.server._observers.result import TurnResult

REFRESH_SECONDS = 1
_REST = 20
"""Many large decisions slow the refresh down rather than the requests."""


def _table_name(decision: str) -> str:
    return f"habits:v1:{decision}"


def observe_lessons(recorder: Recorder, result: TurnResult) -> None:
    if result.answer and result.trace.error is None:
        add_lessons(recorder.batch, result.answer.settlement.lessons)


def add_lessons(batch: Batch, lessons: dict[str, dict[str, float]]) -> None:
    for decision, amounts in lessons.items():
        table = _table_name(decision)
        batch.fade_above[table] = FADE_ABOVE
        for field, amount in amounts.items():
            batch.counts[table][field] += amount


class SharedHabits:
    def __init__(self, ledger: Ledger, current_table: Callable[[], RoutingTable]) -> None:
        self.outlooks: dict[str, Outlook] = {}
        """By decision, for `Situation.outlooks`."""
        self._ledger = ledger
        self._current_table = current_table
        self._sources: dict[str, tuple[Route, dict[str, float]]] = {}

    async def run(self) -> None:
        while True:
            started = time.monotonic()
            # What was last read stays in use through an outage.
            with suppress(MemoryUnavailable):
                await self.refresh()
            await asyncio.sleep(max(REFRESH_SECONDS, _REST * (time.monotonic() - started)))

    async def refresh(self) -> None:
        routes = {name: r for name, r in self._current_table().routes.items() if learns(r)}
        for name in self.outlooks.keys() - routes.keys():
            del self.outlooks[name], self._sources[name]
        for name, route in routes.items():
            source = route, await self._ledger.counts(_table_name(name))
            if source != self._sources.get(name):
                self.outlooks[name] = await asyncio.to_thread(Outlook, *source)
                self._sources[name] = source
