"""Outcomes in one process, for a router with neither Redis nor a database."""

from collections.abc import Sequence
from datetime import date, timedelta

from cachetools import TTLCache

from saar_router._outcomes.stores.contract import (
    KEPT_DAYS,
    NO_SUMS,
    Edit,
    Life,
    Row,
    Sums,
    lifetimes,
)

_MOST_LESSONS = 10_000


class InProcess:
    def __init__(self, ttl_seconds: float, max_sessions: int) -> None:
        self._records: dict[Life, TTLCache[str, bytes]] = {
            life: TTLCache(_MOST_LESSONS if life is Life.LESSON else max_sessions, seconds)
            for life, seconds in lifetimes(ttl_seconds).items()
        }
        self._days: dict[str, dict[Row, Sums]] = {}

    async def read(self, keys: Sequence[str]) -> dict[str, bytes]:
        return {key: record for key in keys if (record := self._get(key))}

    async def edit(self, keys: Sequence[str], edit: Edit, life: Life = Life.SESSION) -> None:
        for key in keys:
            if change := edit(key, self._get(key)):
                self._records[life][key] = change.record
                for row, sums in change.sums:
                    rows = self._days.get(row.day) or self._open_day(row.day)
                    rows[row] = rows.get(row, NO_SUMS).plus(sums)

    async def sums(self, first: date, last: date) -> list[tuple[Row, Sums]]:
        asked = (rows for day, rows in self._days.items() if str(first) <= day <= str(last))
        return [entry for rows in asked for entry in rows.items()]

    async def close(self) -> None:
        self._days.clear()

    def _get(self, key: str) -> bytes:
        """A record's life can only grow, so the longest-lived copy is the latest."""
        for records in reversed(self._records.values()):
            if record := records.get(key):
                return record
        return b""

    def _open_day(self, day: str) -> dict[Row, Sums]:
        oldest = str(date.fromisoformat(day) - timedelta(KEPT_DAYS))
        self._days = {each: rows for each, rows in self._days.items() if each > oldest}
        return self._days.setdefault(day, {})
