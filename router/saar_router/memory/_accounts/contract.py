"""What a router asks of a caller's account, and what it answers. Money is in billionths."""

from enum import StrEnum
from typing import NamedTuple

import msgspec

from saar_router.memory._accounts.periods import Span
from saar_router.resources._caller import CallerSpec, Limits, Period
from saar_router.resources._money import billionths

WINDOW_SECONDS = 60
LEASE_SECONDS = 10
"""A hold that its router has not renewed for this long is freed."""

WHOLE_CALLER = ""
"""Where a table by user has the caller's total."""


class Terms(NamedTuple):
    """What a caller may do. None is no limit."""

    period: Period | None = None
    amount: int | None = None
    per_user: int | None = None
    grace: int = 0
    requests: int | None = None
    tokens: int | None = None
    concurrency: int | None = None

    def budgets_for(self, user: str) -> dict[str, int]:
        budgets = {} if self.amount is None else {WHOLE_CALLER: self.amount}
        if user and self.per_user is not None:
            budgets[user] = self.per_user
        return budgets


def terms_of(spec: CallerSpec) -> Terms:
    limits, budget = spec.limits or Limits(), spec.budget
    terms = Terms(
        requests=limits.requests_per_minute,
        tokens=limits.tokens_per_minute,
        concurrency=limits.concurrent_requests,
    )
    if budget is None:
        return terms
    return terms._replace(
        period=budget.period,
        amount=billionths(budget.amount),
        per_user=None if budget.per_user is None else billionths(budget.per_user),
        grace=billionths(budget.grace),
    )


class Hold(msgspec.Struct, eq=False, kw_only=True):
    """One open request."""

    id: str
    budgets: dict[str, int]
    """The amount of each budget that it is charged to, by user."""
    span: Span | None
    amount: int = 0
    tokens: int = 0


class Ask(NamedTuple):
    amount: int
    beyond: int | None = 0
    """How far past a budget the request may still go. None is any distance."""
    moves_down: bool = False
    """Past that, it has a pool to go to, and is admitted all the same."""


class Obstacle(StrEnum):
    SPENT = "budget"
    RESERVED = "reserved"
    """The budget is not spent, but open requests may spend the rest."""
    REQUESTS = "requests"
    TOKENS = "tokens"
    CONCURRENCY = "concurrency"


class Answer(msgspec.Struct):
    spent: dict[str, int]
    """Of each of the hold's budgets."""
    obstacle: Obstacle | None = None
    retry_after: int = 0
    requests: int = 0
    tokens: int = 0
    """With `requests`, the last minute's. An admitted request is counted."""
