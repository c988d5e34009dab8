"""What Lookahead expected, as a trace shows it."""

import msgspec


class Expectation(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """Sums over this turn and those expected to follow, if this turn goes to `pool`."""

    pool: str
    cost: float
    shortfall: float
    switches: float
    score: float
    """Cost in units of quality, plus shortfall, plus a penalty per switch. The least wins."""


class Plan(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    learning: bool
    """Too little of such traffic has been seen, so SessionAware made the choice."""
    turns_seen: int
    turns_needed: int
    cost_weight: float
    expected_turns: float | None = None
    pools: tuple[Expectation, ...] = ()
