"""The two that learn as they go. A pool is known by its place in the menu."""

import random
from typing import Protocol

from saar_router.evaluation._learning.menus import Run
from saar_router.evaluation.replay import offline_table
from saar_router.policy._learned.evidence import KEPT_RATINGS, Arm, Evidence, Rating, evidence_of
from saar_router.policy.decide import decide
from saar_router.policy.outcome import Choice
from saar_router.policy.situation import Situation
from saar_router.policy.state import Recall
from saar_router.policy.turn import Turn
from saar_router.resources.base import API_VERSION
from saar_router.resources.configuration import Configuration
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.pool import ModelPool


class Learner(Protocol):
    def choose(self) -> int: ...

    def learn(self, session: int, pool: int, run: Run) -> None: ...


class Thompson:
    """Plain Thompson sampling: a uniform prior on each success rate, and the mean cost so far."""

    def __init__(self, pools: int, success_value: float, luck: random.Random) -> None:
        self._seen = [Evidence()] * pools
        self._success_value, self._luck = success_value, luck

    def choose(self) -> int:
        values = [
            self._success_value * self._luck.betavariate(1 + successes, 1 + ratings - successes)
            - cost / (ratings or 1)
            for ratings, successes, cost in self._seen
        ]
        return values.index(max(values))

    def learn(self, session: int, pool: int, run: Run) -> None:
        self._seen[pool] = self._seen[pool].plus(Evidence(1, run.success, run.cost))


class Learned:
    """The router's own decision function, for a decision with the Learned selector."""

    def __init__(self, pools: int, success_value: float, luck: random.Random) -> None:
        self._table = offline_table(_configuration(pools, success_value))
        self._luck = luck
        self._ratings: list[list[Rating]] = [[] for _ in range(pools)]
        self._evidence: dict[Arm, Evidence] = {}
        self._experience = {"learned": {"": self._evidence}}

    def choose(self) -> int:
        turn = Turn(model="auto", draw=self._luck.random())
        choice = decide(Situation(turn, self._table, Recall(), experience=self._experience))
        assert isinstance(choice, Choice), "every pool is up, and takes any turn"
        return int(choice.pool.name)

    def learn(self, session: int, pool: int, run: Run) -> None:
        ratings = self._ratings[pool]
        ratings.append(Rating(session, "", run.success, run.cost))
        del ratings[:-KEPT_RATINGS]
        self._evidence[str(pool), "model"] = evidence_of(ratings, now=session)


def _configuration(pools: int, success_value: float) -> Configuration:
    def manifest(kind: str, name: str, **spec: object) -> dict[str, object]:
        return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}

    names, backend = list(map(str, range(pools))), {"endpoints": ["http://unused"]}
    decision = manifest(
        "RoutingDecision",
        "learned",
        modelRefs=[{"name": name} for name in names],
        selector={"type": "Learned", "successValue": success_value},
    )
    return Configuration(
        pools={
            name: ModelPool.model_validate(
                manifest("ModelPool", name, model="model", external=backend)
            )
            for name in names
        },
        decisions={"learned": RoutingDecision.model_validate(decision)},
    )
