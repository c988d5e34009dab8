"""Reads the parameters of `GET /v1/spend`."""

from collections.abc import Iterable
from datetime import date

from saar_router._spend.contract import Question
from saar_router.protocols._report_query import read_groups, read_period

GROUPS = ("caller", "user", "pool", "decision", "day")


def read_question(
    by: Iterable[str], first: str, last: str, caller: str | None, today: date
) -> Question:
    start, end = read_period(first, last, today)
    return Question(
        read_groups(by, GROUPS) or ("caller",), start or end.replace(day=1), end, caller
    )
