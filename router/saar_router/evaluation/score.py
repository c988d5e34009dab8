"""The columns by which policies are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean


@dataclass(frozen=True, slots=True, kw_only=True)
class Served:
    """One turn as a policy served it."""

    place: tuple[str | int, ...]
    pool: str
    switched: bool
    locked: bool
    """It carried tool results or provider state, so a switch is unsafe."""
    cost: float
    baseline: float
    quality_delta: float
    """The served quality minus the preferred."""
    hard: bool
    """It preferred the strongest pool."""


@dataclass(frozen=True, kw_only=True)
class Score:
    policy: str
    turns: int
    switches: int
    unsafe_switches: int
    cost: float
    baseline_cost: float
    cost_reduction_percent: float
    quality_delta: float
    shortfall: float
    hard_turns_served_percent: float
    short_turns_percent: float = 0
    """The turns that got less quality than they preferred."""
    published_cost_reduction_percent: float | None = None
    """Where the published table differs: its single-turn row is the baseline, so it saves 0."""


def score(policy: str, turns: Sequence[Served]) -> Score:
    cost, baseline = sum(t.cost for t in turns), sum(t.baseline for t in turns)
    hard_served = [t.quality_delta >= 0 for t in turns if t.hard]
    return Score(
        policy=policy,
        turns=len(turns),
        switches=sum(t.switched for t in turns),
        unsafe_switches=sum(t.switched and t.locked for t in turns),
        cost=cost,
        baseline_cost=baseline,
        cost_reduction_percent=100 * (1 - cost / baseline) if baseline else 0,
        quality_delta=fmean(t.quality_delta for t in turns),
        shortfall=fmean(max(0, -t.quality_delta) for t in turns),
        hard_turns_served_percent=100 * fmean(hard_served or [1]),
        short_turns_percent=100 * fmean(t.quality_delta < 0 for t in turns),
    )
