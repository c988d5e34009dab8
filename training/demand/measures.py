"""How well an estimate agrees with the labels, with the default thresholds of three pools."""

import tomllib
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from saar_router.policy._signals.demand import estimate_demand
from saar_router.policy._signals.wording.labels import TIERS
from saar_router.policy.turn import Activity
from training.demand.examples import FOLDER

TEST_PROMPTS = FOLDER / "test/maintainers.tsv"
BOTTOM, MIDDLE, TOP = range(3)


class Agreement(NamedTuple):
    """Shares. One that the labels leave undefined is NaN."""

    pairs: float
    """Of the pairs from different tiers, in the right order. A tie counts as half."""
    easy: float
    medium: float
    hard: float


def pool_of(demand: float) -> int:
    return min(TOP, int(demand * 3))


def agreement(labels: Sequence[str], demands: Sequence[float]) -> Agreement:
    tiers = [np.array(demands)[np.array(labels) == tier] for tier in TIERS[:3]]
    orders = [np.sign(high[:, None] - low).ravel() for low, high in combinations(tiers, 2)]
    return Agreement(
        _mean((np.concatenate(orders) + 1) / 2),
        *(_mean([pool_of(each) == pool for each in tier]) for pool, tier in enumerate(tiers)),
    )


def _mean(values: Sequence[float] | np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else float("nan")


def conversations(
    estimate: Callable[[Activity], float] = estimate_demand,
) -> Iterator[tuple[str, str, bool]]:
    """For each conversation: its kind, its last message, and whether the demand is right."""
    listed = tomllib.loads((FOLDER / "test/conversations.toml").read_text("utf-8"))
    hard, easy, replies = listed["hard"], listed["easy"], listed["replies"]
    tasks = [*hard, *listed["medium"], *easy]

    def demand(*texts: str, reply: str = "") -> float:
        return estimate(Activity(texts, last_reply=reply))

    for text, task, reply in product(listed["go_ahead"], tasks, replies):
        yield "go_ahead", text, pool_of(demand(task, text, reply=reply)) == pool_of(demand(task))
    for text, task, reply in product(listed["chores"], hard, replies):
        yield "chores", text, pool_of(demand(task, text, reply=reply)) == BOTTOM
    for text, task, reply in product(listed["complaints"], tasks, replies):
        after = demand(task, text, reply=reply)
        yield "complaints", text, after > demand(task) and pool_of(after) > BOTTOM
    for text, task in product(listed["answers"], hard):
        yield "answers", text, pool_of(demand(task, text, reply="Can you tell me more?")) == TOP
    for text, first, reply in product(listed["hard_tasks"], listed["greetings"] + easy, replies):
        yield "hard_tasks", text, pool_of(demand(first, text, reply=reply)) == TOP
