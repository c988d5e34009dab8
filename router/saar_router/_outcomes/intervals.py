"""95% intervals: Wilson's for a success rate, and Newcombe's for the difference of two.

Scores between 0 and 1 vary less than successes and failures do, so for them both err on the wide
side.
"""

from math import hypot, sqrt

_Z = 1.959964

Interval = tuple[float, float]


def wilson(successes: float, trials: float) -> Interval:
    if not trials:
        return 0.0, 1.0
    rate, pull = min(1, max(0, successes / trials)), _Z**2 / trials
    centre = rate + pull / 2
    reach = sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return max(0.0, (centre - reach) / (1 + pull)), min(1.0, (centre + reach) / (1 + pull))


def newcombe(first: tuple[float, float], second: tuple[float, float]) -> Interval:
    """For the first rate less the second. Each is given as its successes and its trials."""
    one, other = first[0] / first[1], second[0] / second[1]
    (low, high), (other_low, other_high) = wilson(*first), wilson(*second)
    return (
        one - other - hypot(one - low, other_high - other),
        one - other + hypot(high - one, other - other_low),
    )
