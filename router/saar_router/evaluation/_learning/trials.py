"""Plays one menu's sessions under each strategy."""

import random
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from saar_router.evaluation._learning.learners import Learned, Learner, Thompson
from saar_router.evaluation._learning.menus import Menu, Run

RANDOM, DEAREST, CHEAPEST = "A pool at random", "Always the dearest", "Always the cheapest"
THOMPSON, LEARNED, BEST = "Plain Thompson", "Learned", "The best pool, known beforehand"

SESSIONS = 1000
TURNING_POINT = SESSIONS // 2
SPOILT_SUCCESS = 1 / 3
"""The share of its successes that a model keeps once it has turned bad."""


class Conditions(NamedTuple):
    sessions: int = SESSIONS
    rated_share: float = 1.0
    delay: int = 0
    """How many further sessions begin before a rating arrives."""
    best_turns_bad: bool = False


Played = dict[str, list[Run]]
"""By strategy, for each session: the mean success and cost of the pool that it got.

The learners see single runs. Scoring them by means takes the luck of the tasks out of the result.
"""


def worth(run: Run, success_value: float) -> float:
    return success_value * run.success - run.cost


def play(menu: Menu, conditions: Conditions, success_value: float, seed: str) -> Played:
    luck, sessions, means = random.Random(seed), conditions.sessions, menu.means()
    tasks = [list(task) for task in luck.choices(menu.tasks, k=sessions)]
    rated = [luck.random() < conditions.rated_share for _ in tasks]
    states = [_state(means, success_value)] * sessions
    if conditions.best_turns_bad:
        best = means.index(states[0].fixed[BEST])
        spoilt = [*means]
        spoilt[best] = Run(means[best].success * SPOILT_SUCCESS, means[best].cost)
        states[TURNING_POINT:] = [_state(spoilt, success_value)] * (sessions - TURNING_POINT)
        for task in tasks[TURNING_POINT:]:
            if luck.random() >= SPOILT_SUCCESS:
                task[best] = Run(0, task[best].cost)

    played = {name: [state.fixed[name] for state in states] for name in states[0].fixed}
    for name, kind in ((THOMPSON, Thompson), (LEARNED, Learned)):
        pools = _choices(kind(len(means), success_value, luck), tasks, rated, conditions.delay)
        played[name] = [state.means[pool] for state, pool in zip(states, pools, strict=True)]
    return played


class _State(NamedTuple):
    means: list[Run]
    fixed: dict[str, Run]
    """What each strategy that does not learn gets."""


def _state(means: list[Run], success_value: float) -> _State:
    fixed = {
        RANDOM: Run(fmean(run.success for run in means), fmean(run.cost for run in means)),
        DEAREST: max(means, key=lambda run: run.cost),
        CHEAPEST: min(means, key=lambda run: run.cost),
        BEST: max(means, key=lambda run: worth(run, success_value)),
    }
    return _State(means, fixed)


def _choices(
    learner: Learner, tasks: Sequence[Sequence[Run]], rated: Sequence[bool], delay: int
) -> list[int]:
    pools: list[int] = []
    for session in range(len(tasks)):
        pools.append(learner.choose())
        if (due := session - delay) >= 0 and rated[due]:
            learner.learn(due, pools[due], tasks[due][pools[due]])
    return pools
