"""Outcomes in one process, for a router with neither Redis nor a database."""

from collections.abc import Sequence
from datetime import date, timedelta

from cachetools import TTLCache

from saar_router._outcomes.stores.contract import KEPT_DAYS, KEPT_SECONDS, NO_SUMS, Edit, Row, Sums

_MOST_LASTING = 10_000


class InProcess:
    def __init__(self, ttl_seconds: float, max_sessions: int) -> None:
        self._passing: TTLCache[str, bytes] = TTLCache(max_sessions, ttl_seconds)
        self._lasting: TTLCache[str, bytes] = TTLCache(_MOST_LASTING, KEPT_SECONDS)
        self._days: dict[str, dict[Row, Sums]] = {}

    async def read(self, keys: Sequence[str]) -> dict[str, bytes]:
        found = ((key, self._passing.get(key) or self._lasting.get(key)) for key in keys)
        return {key: record for key, record in found if record}

    async def edit(self, keys: Sequence[str], edit: Edit, *, lasting: bool = False) -> None:
        records = self._lasting if lasting else self._passing
        for key in keys:
            if change := edit(key, records.get(key, b"")):
                records[key] = change.record
                for row, sums in change.sums:
                    rows = self._days.get(row.day) or self._open_day(row.day)
                    rows[row] = rows.get(row, NO_SUMS).plus(sums)

    async def sums(self, first: date, last: date) -> list[tuple[Row, Sums]]:
        asked = (rows for day, rows in self._days.items() if str(first) <= day <= str(last))
        return [entry for rows in asked for entry in rows.items()]

    async def close(self) -> None:
        self._days.clear()

    def _open_day(self, day: str) -> dict[Row, Sums]:
        oldest = str(date.fromisoformat(day) - timedelta(KEPT_DAYS))
        self._days = {each: rows for each, rows in self._days.items() if each > oldest}
        return self._days.setdefault(day, {})
