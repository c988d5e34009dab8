"""Reads the parameters of `GET /v1/spend`."""

import re
from calendar import monthrange
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from saar_router._spend.contract import Question
from saar_router.protocols.errors import invalid_request

GROUPS = ("caller", "user", "pool", "decision", "day")
_DAY_OR_MONTH = re.compile(r"(\d{4})-(\d\d)(?:-(\d\d))?", re.ASCII)


def read_question(
    by: Iterable[str], first: str, last: str, caller: str | None, today: date
) -> Question:
    """An empty parameter counts as left out."""
    start = _day("from", first) if first.strip() else None
    end = _day("to", last) if last.strip() else max(today, start or today)
    if start and start > end:
        raise invalid_request(f"from: {start} is after to, {end}.", "from")
    return Question(_groups(by), start or end.replace(day=1), end, caller)


def _groups(lists: Iterable[str]) -> tuple[str, ...]:
    names = dict.fromkeys(",".join(lists).lower().replace(",", " ").split())
    for name in names:
        if name not in GROUPS:
            raise invalid_request(f"by: {name[:40]!r} is none of {', '.join(GROUPS)}.", "by")
    return tuple(names) or ("caller",)


def _day(parameter: str, text: str) -> date:
    """A month stands for its first day in `from`, and for its last in `to`."""
    if match := _DAY_OR_MONTH.fullmatch(text.strip()):
        year, month = int(match[1]), int(match[2])
        with suppress(ValueError):
            edge = 1 if parameter == "from" else monthrange(year, month)[1]
            return date(year, month, int(match[3] or edge))
    raise invalid_request(
        f"{parameter}: {text[:40]!r} is not a day, such as 2026-03-31, or a month, such as "
        "2026-03. Spend is summed by whole days in UTC, and both ends are included.",
        parameter,
    )
