"""Each decision's figures for its status, which must not wait for a slow database."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from saar_router._outcomes.figures import Figures, figures_of, grouped
from saar_router._outcomes.outcomes import Outcomes, OutcomesUnavailable
from saar_router._outcomes.report import USUAL_DAYS

_WAIT_SECONDS = 1
_FRESH_SECONDS = 2
_REST = 30
"""A large site's figures are renewed less often."""


class Headlines:
    def __init__(self, outcomes: Outcomes) -> None:
        self._outcomes = outcomes
        self._latest: dict[str, Figures] = {}
        self._renewal: asyncio.Task[None] | None = None
        self._stale_at = 0.0

    async def by_decision(self) -> dict[str, Figures]:
        """What was last read stands in while the store does not answer."""
        if (self._renewal is None or self._renewal.done()) and time.monotonic() > self._stale_at:
            self._renewal = asyncio.create_task(self._renew())
            await asyncio.wait([self._renewal], timeout=_WAIT_SECONDS)
        return self._latest

    async def _renew(self) -> None:
        started, today = time.monotonic(), datetime.now(UTC).date()
        with suppress(OutcomesUnavailable):
            entries = await self._outcomes.sums(today - timedelta(USUAL_DAYS - 1), today)
            groups = await asyncio.to_thread(grouped, entries, ["decision"])
            self._latest = {name: figures_of(sums) for (name,), sums in groups.items()}
            self._stale_at = started + max(_FRESH_SECONDS, _REST * (time.monotonic() - started))
