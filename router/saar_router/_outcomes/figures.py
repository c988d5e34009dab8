"""What sums of sessions come to."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

import msgspec

from saar_router._outcomes.intervals import Interval, wilson
from saar_router._outcomes.stores.contract import NO_SUMS, Row, Sums

Entries = Iterable[tuple[Row, Sums]]


class Figures(msgspec.Struct):
    sessions: int
    rated: int
    rated_share: float
    success_rate: float | None
    interval: Interval
    cost_per_session: float
    cost_per_success: float | None


def grouped(entries: Entries, by: Sequence[str]) -> dict[tuple[str, ...], Sums]:
    groups: dict[tuple[str, ...], Sums] = {}
    for row, sums in entries:
        names = tuple(getattr(row, name) for name in by)
        groups[names] = groups.get(names, NO_SUMS).plus(sums)
    # A session whose credit has moved on leaves an empty row behind.
    return {names: groups[names] for names in sorted(groups) if groups[names].sessions > 0}


def figures_of(sums: Sums) -> Figures:
    cost = max(0.0, sums.cost / sums.sessions)
    rate = round(min(1.0, max(0.0, sums.successes / sums.rated)), 9) if sums.rated else None
    return Figures(
        sessions=round(sums.sessions),
        rated=round(sums.rated),
        rated_share=round(sums.rated / sums.sessions, 6),
        success_rate=rate,
        interval=rounded(wilson(sums.successes, sums.rated)),
        cost_per_session=round(cost, 12),
        cost_per_success=round(cost * sums.rated / sums.successes, 12) if rate else None,
    )


def rounded(interval: Interval) -> Interval:
    return round(interval[0], 6), round(interval[1], 6)


def amount(cost: float) -> str:
    """Three digits and no exponent."""
    return f"{Decimal(f'{cost:.3g}'):f}"
