"""A budget's periods, by the calendar in UTC."""

from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from saar_router.resources._caller import Period

_DAY_SECONDS = 86_400
_EPOCH = date(1970, 1, 1)


class Span(NamedTuple):
    first_day: date
    end: date
    """The first day of the next period."""

    @property
    def resets_at(self) -> str:
        return _midnight_before(self.end)

    def seconds_left(self, now: float) -> float:
        return (self.end - _EPOCH).days * _DAY_SECONDS - now


@lru_cache(maxsize=16)
def _midnight_before(day: date) -> str:
    return f"{day}T00:00:00Z"


def span_at(period: Period, now: float) -> Span:
    return _span_of(period, int(now // _DAY_SECONDS))


@lru_cache(maxsize=16)
def _span_of(period: Period, days: int) -> Span:
    day = _EPOCH + timedelta(days)
    match period:
        case Period.DAY:
            return Span(day, day + timedelta(1))
        case Period.WEEK:
            monday = day - timedelta(day.weekday())
            return Span(monday, monday + timedelta(7))
        case Period.MONTH:
            first = day.replace(day=1)
            return Span(first, (first + timedelta(31)).replace(day=1))
