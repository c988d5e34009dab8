"""Caller: who a team is, and what it may spend and send."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from saar_router.resources.base import FromText, Keyword, Name, Resource, Schema, Text

DEFAULT_GRACE_SHARE = 0.02

# Counters hold billionths in 64 bits.
Money = Annotated[float, Field(ge=0, le=1_000_000_000)]
Rate = Annotated[int, Field(ge=1, le=1_000_000_000_000)]
Namespace = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]


class Period(Keyword):
    DAY = "Day"
    WEEK = "Week"
    MONTH = "Month"


class Budget(Schema):
    amount: Money
    """What the caller may spend in one period, in the currency of the pools' prices."""

    period: Annotated[Period, FromText] = Period.MONTH
    """When spend starts again from zero, by the calendar in UTC. A week begins on Monday."""

    per_user: Money | None = None
    """What each of the caller's users may spend in one period. Left out, up to the amount."""

    downgrade_to: Annotated[list[Name], Field(max_length=32)] = []
    """The pools that are left once a budget is spent. Left out, requests are refused."""

    grace_amount: Money | None = None
    """What open tool loops may still spend beyond a spent budget. Left out, 2% of the amount."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.downgrade_to)) < len(self.downgrade_to):
            raise ValueError("downgradeTo lists a pool twice")
        return self

    @property
    def grace(self) -> float:
        return self.amount * DEFAULT_GRACE_SHARE if self.grace_amount is None else self.grace_amount


class Limits(Schema):
    requests_per_minute: Rate | None = None
    """The requests that the caller may send in a minute, over all routers. Left out, any number."""

    tokens_per_minute: Rate | None = None
    """The same for prompt and output tokens together, cached ones included."""

    concurrent_requests: Rate | None = None
    """The requests that the caller may have open at once, over all routers."""


class CallerSpec(Schema):
    priority: Annotated[int, Field(ge=-1000, le=1000)] = 0
    """The order in a pool's queue: a higher priority goes first, but holds up no one for ever."""

    budget: Budget | None = None
    """What the caller may spend. Left out, any amount."""

    limits: Limits | None = None
    """How fast the caller may send. Left out, at any rate."""

    claims: Annotated[dict[str, Text], Field(max_length=16)] = {}
    """A valid JWT with all of these claims is this caller. Left out, no JWT is."""

    namespaces: Annotated[list[Namespace], Field(max_length=32)] = []
    """The RoutingDecisions in these namespaces steer this caller alone."""

    @property
    def pool_names(self) -> list[str]:
        return self.budget.downgrade_to if self.budget else []


class Caller(Resource):
    """A team or an application, under its name in the keys file, with its budget and limits."""

    kind: Literal["Caller"]
    spec: CallerSpec
