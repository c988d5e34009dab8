"""What one caller's rated sessions say about one pool today."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import log
from typing import NamedTuple

KEPT_RATINGS = 400
HALF_LIFE_SECONDS = 30 * 86_400

_CHANGE_NATS = 9
"""How much better two rates must explain the ratings than one does, to count as a change.

The test runs after every rating, and a false alarm drops the best pool, so the bar is high.
"""
_RECENT_RUNS = (4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 85, 113, 150, 200, 266, 350)


class Rating(NamedTuple):
    """It is stored as it stands here. Ratings sort by their sessions' start, however late."""

    started: float
    session: str
    score: float
    cost: float


class Evidence(NamedTuple):
    """Sums, in which an old rating counts as less than one."""

    ratings: float = 0.0
    successes: float = 0.0
    cost: float = 0.0

    def plus(self, other: "Evidence", weight: float = 1.0) -> "Evidence":
        return Evidence(
            self.ratings + other.ratings * weight,
            self.successes + other.successes * weight,
            self.cost + other.cost * weight,
        )


Arm = tuple[str, str]
"""A pool and its model. With another model, the pool starts from nothing."""

Experience = Mapping[str, Mapping[Arm, Evidence]]
"""One decision's evidence, by caller."""


def evidence_of(ratings: Sequence[Rating], now: float) -> Evidence:
    """From the ratings since the success rate last changed."""
    if not ratings:
        return Evidence()
    started, _, scores, costs = zip(*reversed(ratings), strict=True)
    successes = list(accumulate(scores, initial=0.0))
    count = len(scores)
    while run := _run_since_change(successes, count):
        count = run
    weight = 0.5 ** (max(0, now - started[count // 2]) / HALF_LIFE_SECONDS)
    return Evidence(count * weight, successes[count] * weight, sum(costs[:count]) * weight)


def _run_since_change(successes: Sequence[float], count: int) -> int:
    """0 if the latest `count` ratings show no change. `successes` sums them from the latest."""
    total = successes[count]
    contrasts = (
        (contrast(run, successes[run], count - run, total - successes[run]), run)
        for run in _RECENT_RUNS
        if run <= count - _RECENT_RUNS[0]
    )
    nats, run = max(contrasts, default=(0, 0))
    return run if nats > _CHANGE_NATS else 0


def contrast(first: float, first_successes: float, second: float, second_successes: float) -> float:
    """The log of the likelihood ratio of two success rates against a common one."""
    apart = _fit(first, first_successes) + _fit(second, second_successes)
    return apart - _fit(first + second, first_successes + second_successes)


def _fit(ratings: float, successes: float) -> float:
    if not 0 < successes < ratings:
        return 0
    failures = ratings - successes
    return successes * log(successes / ratings) + failures * log(failures / ratings)
