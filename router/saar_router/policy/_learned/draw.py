"""Draws a session's pool: the highest upper bound on its value, blurred with a little noise."""

from collections.abc import Mapping
from enum import StrEnum
from math import hypot, log, sqrt

import msgspec

from saar_router.policy._learned.evidence import Evidence
from saar_router.policy._signals.chance import point

TRIAL_RATINGS = 3
SPOT_CHECK_SHARE = 0.01

# Tuned on other menus of models than `saar evaluate outcomes` draws by default.
_PRIOR_RATINGS = 3
_OPTIMISM = 0.4
_NOISE = 0.11


class Ground(StrEnum):
    BEST = "best"
    TRIAL = "trial"
    SPOT_CHECK = "spot_check"
    KEPT = "kept"
    PARENT = "parent"


class Estimate(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A pool on trial has only its ratings."""

    pool: str
    ratings: float
    success: float | None = None
    cost: float | None = None
    value: float | None = None
    """successValue × success − cost."""
    drawn_value: float | None = None
    """The same with the benefit of the doubt, and with noise. The highest wins."""


class Draw(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    pool: str
    ground: str
    pools: list[Estimate] = []
    """The best first. Empty when the session has its pool already."""


def draw(evidence: Mapping[str, Evidence], success_value: float, seed: str) -> Draw:
    # Age takes a little from even the newest ratings.
    known = {pool: each for pool, each in evidence.items() if each.ratings > TRIAL_RATINGS - 0.5}
    untried = [
        Estimate(pool, round(each.ratings, 1))
        for pool, each in sorted(evidence.items(), key=lambda item: point(seed, "pool", item[0]))
        if pool not in known
    ]
    pools = _ranked(known, success_value, seed) + untried
    lot = point(seed, "lot")
    # No more than an even share, since its first ratings may be days away.
    if lot < len(untried) / len(pools):
        return Draw(untried[0].pool, Ground.TRIAL, pools)
    if lot > 1 - SPOT_CHECK_SHARE:
        return Draw(pools[int(point(seed, "check") * len(pools))].pool, Ground.SPOT_CHECK, pools)
    return Draw(pools[0].pool, Ground.BEST, pools)


def _ranked(known: Mapping[str, Evidence], success_value: float, seed: str) -> list[Estimate]:
    """Until its own ratings say otherwise, a pool is as good as the best and as cheap as any."""
    if not known:
        return []
    best = max((each.successes + 2) / (each.ratings + 4) for each in known.values())
    cheapest = min(each.cost / each.ratings for each in known.values())
    total, ranked = sum(each.ratings for each in known.values()), []
    for pool, (ratings, successes, spent) in known.items():
        success = (successes + _PRIOR_RATINGS * best) / (ratings + _PRIOR_RATINGS)
        cost = (spent + cheapest) / (ratings + 1)
        # Agent sessions' costs spread about as widely as their mean.
        doubt = hypot(
            success_value * sqrt(success * (1 - success) / (ratings + _PRIOR_RATINGS + 1)),
            cost / sqrt(ratings + 1),
        )
        lot, value = point(seed, "pool", pool), success_value * success - cost
        # The longer a pool is passed over, the more the doubt counts in its favour.
        optimism = _OPTIMISM * sqrt(log(1 + total / ratings))
        drawn = value + doubt * (optimism + _NOISE * log(lot / (1 - lot)))
        ranked.append(Estimate(pool, round(ratings, 1), round(success, 4), cost, value, drawn))
    return sorted(ranked, key=lambda each: -(each.drawn_value or 0))
