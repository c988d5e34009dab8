"""Spend in one process, and the bounds and sums that it shares with spend in Redis."""

from collections.abc import Iterable

from saar_router._spend.contract import Amounts, Key, Question, Sums
from saar_router._spend.threads import in_report_thread

MAX_ROWS_A_DAY = 10_000
"""Whoever holds a key can state any number of users. Further ones are summed as `OTHER_USERS`."""
MAX_ROWS = 32 * MAX_ROWS_A_DAY
"""Beyond it the oldest day goes."""
OTHER_USERS = "(others)"


class InProcess:
    lasting = False

    def __init__(self, max_rows_a_day: int = MAX_ROWS_A_DAY, max_rows: int = MAX_ROWS) -> None:
        self._max_rows_a_day, self._max_rows = max_rows_a_day, max_rows
        self._days: dict[str, dict[Key, Amounts]] = {}
        self._rows = 0

    def add(self, key: Key, amounts: Amounts) -> None:
        rows = self._days.setdefault(key.day, {})
        if key.user and key not in rows and len(rows) >= self._max_rows_a_day:
            key = key._replace(user=OTHER_USERS)
        if before := rows.get(key):
            rows[key] = before.plus(amounts)
            return
        rows[key] = amounts
        self._rows += 1
        while self._rows > self._max_rows and len(self._days) > 1:
            self._rows -= len(self._days.pop(min(self._days)))

    async def flush(self) -> None:
        """Nothing waits."""

    async def sums(self, question: Question) -> Sums:
        days = [self._days[day].copy() for day in days_asked(question, self._days)]
        rows = (row for day in days for row in day.items())
        return await in_report_thread(summed, question, rows)


def days_asked(question: Question, days: Iterable[str]) -> list[str]:
    first, last = question.first.isoformat(), question.last.isoformat()
    return [day for day in days if first <= day <= last]


def summed(question: Question, rows: Iterable[tuple[Key, Amounts]]) -> Sums:
    places = [Key._fields.index(name) for name in question.by]
    sums: Sums = {}
    for key, amounts in rows:
        if question.caller in (None, key.caller):
            group = tuple(key[place] for place in places)
            sums[group] = sums[group].plus(amounts) if group in sums else amounts
    return sums
