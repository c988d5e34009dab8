"""Reads `by`, `from` and `to` for the reports. An empty parameter counts as left out."""

import re
from calendar import monthrange
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date

from saar_router.protocols.errors import invalid_request

_DAY_OR_MONTH = re.compile(r"(\d{4})-(\d\d)(?:-(\d\d))?", re.ASCII)


def read_groups(lists: Iterable[str], known: Sequence[str]) -> tuple[str, ...]:
    names = dict.fromkeys(",".join(lists).lower().replace(",", " ").split())
    for name in names:
        if name not in known:
            raise invalid_request(f"by: {name[:40]!r} is none of {', '.join(known)}.", "by")
    return tuple(names)


def read_period(first: str, last: str, today: date) -> tuple[date | None, date]:
    start = _day("from", first) if first.strip() else None
    end = _day("to", last) if last.strip() else max(today, start or today)
    if start and start > end:
        raise invalid_request(f"from: {start} is after to, {end}.", "from")
    return start, end


def _day(parameter: str, text: str) -> date:
    """A month stands for its first day in `from`, and for its last in `to`."""
    if match := _DAY_OR_MONTH.fullmatch(text.strip()):
        year, month = int(match[1]), int(match[2])
        with suppress(ValueError):
            edge = 1 if parameter == "from" else monthrange(year, month)[1]
            return date(year, month, int(match[3] or edge))
    raise invalid_request(
        f"{parameter}: {text[:40]!r} is not a day, such as 2026-03-31, or a month, such as "
        "2026-03. A report sums whole days in UTC, and both ends are included.",
        parameter,
    )
