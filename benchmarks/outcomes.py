"""How often the report's intervals hold the truth, and what recording outcomes costs a turn.

python benchmarks/outcomes.py
"""

import asyncio
import random
import time
from itertools import accumulate, product
from statistics import fmean

from saar_router._outcomes.intervals import newcombe, wilson
from saar_router._outcomes.outcomes import Outcomes
from saar_router._outcomes.record import Part, Record
from saar_router._outcomes.stores.in_process import InProcess
from saar_router.evaluation._learning.learners import Learned
from saar_router.evaluation._learning.menus import Run

RATES = (0.05, 0.2, 0.5, 0.75, 0.95)
SIZES = (10, 30, 100, 1000)
RUNS = 2000


def _successes(luck, rate, rated):
    return sum(luck.random() < rate for _ in range(rated))


def _holds(interval, truth):
    return interval[0] <= truth <= interval[1]


def wald(successes, rated):
    """The textbook interval, as a baseline."""
    rate = successes / rated
    reach = 1.96 * (rate * (1 - rate) / rated) ** 0.5
    return rate - reach, rate + reach


def rate_coverage(rate, rated, runs=RUNS, interval=wilson):
    luck = random.Random(f"{rate} {rated}")
    return fmean(_holds(interval(_successes(luck, rate, rated), rated), rate) for _ in range(runs))


def difference_coverage(rate, rated, other_rate, other_rated, runs=RUNS):
    luck = random.Random(f"{rate} {rated}")

    def once():
        first = _successes(luck, rate, rated), rated
        second = _successes(luck, other_rate, other_rated), other_rated
        return _holds(newcombe(first, second), rate - other_rate)

    return fmean(once() for _ in range(runs))


def false_winners(looks, rated_each=50):
    """How often one of two equal decisions is called better, at any of several looks."""
    luck = random.Random(looks)

    def once():
        first, second = (
            accumulate(_successes(luck, 0.7, rated_each) for _ in range(looks)) for _ in range(2)
        )
        sizes = accumulate([rated_each] * looks)
        return any(
            not _holds(newcombe((ours, size), (theirs, size)), 0)
            for ours, theirs, size in zip(first, second, sizes, strict=True)
        )

    return fmean(once() for _ in range(RUNS))


def coverage_under_learned(rates=(0.75, 0.7, 0.6), runs=300):
    """Learned stops using a pool after bad luck, which the intervals do not allow for."""
    luck, held = random.Random(0), []
    for _ in range(runs):
        learner, seen = Learned(len(rates), 10, luck), [[] for _ in rates]
        for session in range(200):
            pool = learner.choose()
            seen[pool].append(int(luck.random() < rates[pool]))
            learner.learn(session, pool, Run(seen[pool][-1], 0))
        held += (_holds(wilson(sum(s), len(s)), rate) for s, rate in zip(seen, rates, strict=True))
    return fmean(held)


async def microseconds_a_turn(sessions=1000, rounds=20):
    """In the worst case: no two turns of a session share a batch."""
    outcomes, started = Outcomes(InProcess(60, sessions), lambda: None), time.process_time()
    for _ in range(rounds):
        for session in range(sessions):
            part = Part("decision", "Hybrid", "pool", "model", turns=1, cost=0.01)
            outcomes.writer.add(str(session), Record("caller", time.time(), [part]))
        await outcomes.writer.flush()
    return (time.process_time() - started) / (sessions * rounds) * 1e6


def main():
    cases = list(product(RATES, SIZES))
    for name, coverages in {
        "Wilson": [rate_coverage(*case) for case in cases],
        "Textbook": [rate_coverage(*case, interval=wald) for case in cases],
        "Newcombe": [difference_coverage(*case, 0.7, 200) for case in cases],
    }.items():
        print(f"{name}: mean coverage {fmean(coverages):.1%}, worst {min(coverages):.1%}")
    print(f"Wilson, for the pools of a Learned decision: {coverage_under_learned():.1%}")
    for looks in (1, 10):
        print(f"False winners in {looks} looks: {false_winners(looks):.1%}")
    print(f"CPU for a turn, in one process: {asyncio.run(microseconds_a_turn()):.0f} µs")


if __name__ == "__main__":
    main()
