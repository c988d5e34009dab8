"""Every menu under every set of conditions, summed up."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import msgspec

from saar_router.evaluation._learning import trials
from saar_router.evaluation._learning.menus import Menu
from saar_router.evaluation._learning.trials import BEST, LEARNED, RANDOM, THOMPSON, Conditions

CURVE_STEP = 20

_PLAIN = Conditions()
_SPARSE = Conditions(rated_share=0.2)
_LATE = Conditions(sessions=600, delay=100)
_SPOILT = Conditions(best_turns_bad=True)
_SCENARIOS = {
    "600 sessions, all rated": (_PLAIN, 0, 600),
    "1,000 sessions, a fifth rated": (_SPARSE, 0, 1000),
    "600 sessions, rated 100 sessions late": (_LATE, 0, 600),
    "500 sessions after the best turns bad": (_SPOILT, trials.TURNING_POINT, 1000),
}
_CURVES = {"All rated": _PLAIN, "A fifth rated": _SPARSE, "The best turns bad halfway": _SPOILT}
_STRATEGIES = (RANDOM, trials.DEAREST, trials.CHEAPEST, THOMPSON, LEARNED, BEST)
_LEARNERS = (THOMPSON, LEARNED)
_NO_GAP = 1e-9


class Result(msgspec.Struct):
    strategy: str
    success_rate: float
    cost_per_session: float
    value_per_session: float


class GapClosed(msgspec.Struct):
    """How much of the way a strategy gets, in value, from a pool at random to the best one."""

    scenario: str
    strategy: str
    mean: float
    """Of the menus' shares."""
    pooled: float
    """The sum of the gains over the sum of the gaps, so a menu counts by what is at stake."""
    worst: float
    worst_menu: str
    worst_menu_gap: float


class Study(msgspec.Struct):
    results: list[Result]
    gap_closed: list[GapClosed]
    curves: dict[str, dict[str, list[float]]]
    """By conditions and strategy: the pooled share of the gap, for each CURVE_STEP sessions."""


class _Trial:
    """One menu under one set of conditions."""

    def __init__(self, menu: Menu, conditions: Conditions, success_value: float, seed: str) -> None:
        played = trials.play(menu, conditions, success_value, seed)
        self.name = ", ".join(menu.models) + (f" on {menu.family}" if menu.family else "")
        self.success = {name: fmean(run.success for run in runs) for name, runs in played.items()}
        self.cost = {name: fmean(run.cost for run in runs) for name, runs in played.items()}
        values = {
            name: [trials.worth(run, success_value) for run in played[name]]
            for name in (RANDOM, BEST, *_LEARNERS)
        }
        self._steps = {
            name: [fmean(each[at : at + CURVE_STEP]) for at in range(0, len(each), CURVE_STEP)]
            for name, each in values.items()
        }

    def gain(self, strategy: str, start: int, end: int) -> float:
        """A session's mean value above that of a pool at random."""
        steps = slice(start // CURVE_STEP, end // CURVE_STEP)
        return fmean(self._steps[strategy][steps]) - fmean(self._steps[RANDOM][steps])


def study(menus: Iterable[Menu], success_value: float, seed: int) -> Study:
    """Raises ValueError if there is nothing to learn."""
    done: dict[Conditions, list[_Trial]] = {each: [] for each, _, _ in _SCENARIOS.values()}
    for number, menu in enumerate(menus):
        for conditions, kept in done.items():
            kept.append(_Trial(menu, conditions, success_value, f"{seed} {number}"))
    return Study(
        [_result(done[_PLAIN], strategy, success_value) for strategy in _STRATEGIES],
        [
            _gap_closed(done[conditions], scenario, strategy, start, end)
            for scenario, (conditions, start, end) in _SCENARIOS.items()
            for strategy in _LEARNERS
        ],
        {
            title: {strategy: _curve(done[conditions], strategy) for strategy in _LEARNERS}
            for title, conditions in _CURVES.items()
        },
    )


def _result(done: Sequence[_Trial], strategy: str, success_value: float) -> Result:
    success = fmean(trial.success[strategy] for trial in done)
    cost = fmean(trial.cost[strategy] for trial in done)
    return Result(strategy, success, cost, success_value * success - cost)


def _pooled(done: Sequence[_Trial], strategy: str, start: int, end: int) -> float:
    gain, gap = (sum(trial.gain(name, start, end) for trial in done) for name in (strategy, BEST))
    return gain / gap if gap > _NO_GAP else 1.0


def _gap_closed(
    done: Sequence[_Trial], scenario: str, strategy: str, start: int, end: int
) -> GapClosed:
    gaps = {trial: gap for trial in done if (gap := trial.gain(BEST, start, end)) > _NO_GAP}
    if not gaps:
        raise ValueError("its models are all worth the same, so there is nothing to learn")
    shares = {trial: trial.gain(strategy, start, end) / gap for trial, gap in gaps.items()}
    worst, pooled = min(shares, key=shares.__getitem__), _pooled(done, strategy, start, end)
    mean = fmean(shares.values())
    return GapClosed(scenario, strategy, mean, pooled, shares[worst], worst.name, gaps[worst])


def _curve(done: Sequence[_Trial], strategy: str) -> list[float]:
    starts = range(0, trials.SESSIONS, CURVE_STEP)
    return [round(_pooled(done, strategy, start, start + CURVE_STEP), 4) for start in starts]
