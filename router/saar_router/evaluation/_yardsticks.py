"""What a policy has to beat: a pool by itself, and sessions dealt to two pools at random."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from saar_router.evaluation.score import Score

_MEANS = (
    "cost",
    "cost_reduction_percent",
    "quality_delta",
    "shortfall",
    "hard_turns_served_percent",
    "short_turns_percent",
)


class Mix(NamedTuple):
    cheaper: Score
    dearer: Score
    dearer_share: float

    def expected(self) -> Score:
        """Exact, as every figure is a sum over sessions and a session keeps its pool."""
        means = {
            name: (1 - self.dearer_share) * getattr(self.cheaper, name)
            + self.dearer_share * getattr(self.dearer, name)
            for name in _MEANS
        }
        return replace(self.cheaper, policy="random-mix", **means)


def best_mix(singles: Sequence[Score], cost: float) -> Mix:
    """Of the mixes that cost as much, or come nearest, the one with the least shortfall."""
    costs = [single.cost for single in singles]
    cost = min(max(cost, min(costs)), max(costs))
    mixes = [
        Mix(cheaper, dearer, (cost - cheaper.cost) / (dearer.cost - cheaper.cost or 1))
        for cheaper, dearer in product(singles, repeat=2)
        if cheaper.cost <= cost <= dearer.cost
    ]
    return min(mixes, key=lambda mix: mix.expected().shortfall)
