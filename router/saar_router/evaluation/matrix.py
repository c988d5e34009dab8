"""Plays the workload through the decision function, with the published pools and accounting."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

from msgspec.structs import replace

from saar_router.evaluation.learner import Learner
from saar_router.evaluation.score import Score, Served, score
from saar_router.evaluation.workload import SCENARIOS, Scenario, Step
from saar_router.policy._selection.selectors import for_demand
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy._settling.settle import accept, settle
from saar_router.policy.decide import decide
from saar_router.policy.outcome import Choice, Phase
from saar_router.policy.routes import RoutingTable
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool, Recall, Replica, Session
from saar_router.policy.turn import Turn
from saar_router.resources.base import API_VERSION
from saar_router.resources.configuration import Configuration
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.pool import ModelPool, Price

SMALL, MIDDLE, FRONTIER = "qwen3-8b", "qwen3-32b", "frontier-reasoner"
_QUALITY = {SMALL: 0.64, MIDDLE: 0.78, FRONTIER: 0.94}
_MIN_DEMAND = {SMALL: 0, MIDDLE: 0.55, FRONTIER: 0.78}
_PRICES = {
    name: Price.model_validate({"input": fresh, "cachedInput": cached, "output": output})
    for name, fresh, cached, output in (
        (SMALL, 0.05, 0.01, 0.10),
        (MIDDLE, 0.30, 0.06, 0.60),
        (FRONTIER, 8.00, 1.20, 24.00),
    )
}
_TOPICS = ("first", "second")
_TURN_SECONDS, _IDLE_SECONDS = 10, 3600
_TRAINING_SEEDS = 5


@dataclass(frozen=True)
class Variant:
    """One row of the table."""

    name: str
    session: Mapping[str, Any] = field(default_factory=dict)
    """The decision's `spec.session`."""
    pools: tuple[str, ...] = tuple(_QUALITY)
    priced: bool = True
    """Whether the policy is told the prices. Without them the tier is 1."""


_NO_TOOL_LOCK, _NO_STATE_LOCK = {"toolLoopHardLock": False}, {"contextPortabilityHardLock": False}
_SINGLE_TURN = Variant("PerRequest", {"policy": "PerRequest", **_NO_TOOL_LOCK, **_NO_STATE_LOCK})
POLICIES = (
    _SINGLE_TURN,
    Variant("Sticky", {"policy": "Sticky"}),
    Variant("SessionAware"),
    Variant("Lookahead", {"policy": "Lookahead"}),
    Variant("UserTurn", {"policy": "UserTurn"}),
    Variant(f"always-{MIDDLE}", pools=(MIDDLE,)),
)
ABLATIONS = (
    Variant("no-tool-lock", _NO_TOOL_LOCK),
    Variant("no-provider-lock", _NO_STATE_LOCK),
    Variant("no-drift-reset", {"decisionDriftReset": False}),
    Variant("no-idle-reset", {"idleTimeoutSeconds": 2 * _IDLE_SECONDS}),
    Variant("no-turn-prior", {"expectedTurns": 0}),
    Variant("tier-fixed", priced=False),
)

CAVEATS = (
    "On the first four columns, which are the published ones, always using the middle model beats "
    "SessionAware. Shortfall (the mean quality deficit) and hard turns served show what is lost.",
    "The baseline is the preferred model on every turn with no credit for its cache, which "
    "flatters every cost reduction. PerRequest, with its locks off, is that baseline; its second "
    "figure counts the cache.",
    "The workload is synthetic and its phases are periodic. Quality is a number given to each "
    "model, not a measured outcome.",
)


def _manifest(kind: str, name: str, **spec: object) -> dict[str, object]:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _pools(variant: Variant) -> dict[str, ModelPool]:
    return {
        name: ModelPool.model_validate(
            _manifest(
                "ModelPool",
                name,
                model=name,
                quality=quality,
                price=_PRICES[name] if variant.priced else Price(),
                external={"endpoints": ["http://simulated/v1"]},
            )
        )
        for name, quality in _QUALITY.items()
    }


def _decision(name: str, variant: Variant, **spec: object) -> RoutingDecision:
    refs = [{"name": pool, "minDemand": _MIN_DEMAND[pool]} for pool in variant.pools]
    manifest = _manifest("RoutingDecision", name, modelRefs=refs, **spec)
    return RoutingDecision.model_validate(manifest)


def published_configuration() -> Configuration:
    """The benchmark's three pools behind one decision, for a replay without manifests."""
    plain = Variant("")
    return Configuration(pools=_pools(plain), decisions={"default": _decision("default", plain)})


def _table(variant: Variant, scenario: Scenario) -> RoutingTable:
    """Two equal decisions, told apart by a header, so that a change of topic is a drift."""
    rules = {"expectedTurns": scenario.expected_turns, **variant.session}
    decisions = {
        topic: _decision(topic, variant, matches=[{"headers": {"topic": topic}}], session=rules)
        for topic in _TOPICS
    }
    pools = {name: Pool(name, p.spec, [Replica(name)]) for name, p in _pools(variant).items()}
    return RoutingTable(Configuration(decisions=decisions), pools)


def _warmth(step: Step, pool: str, switched: bool) -> float:
    """The simulated backend's cache."""
    warmth = min(0.72, max(0.5, step.history_tokens / 48_000))
    warmth += {Phase.TOOL_LOOP: 0.12, Phase.PROVIDER_STATE: 0.08}.get(step.phase, 0)
    warmth += 0.06 if pool == FRONTIER else 0
    return min(0.85, warmth * (0.2 if switched else 1))


class Simulation:
    """One variant's router, and the backend that the published benchmark simulates."""

    def __init__(self, variant: Variant, scenario: Scenario) -> None:
        self.table = _table(variant, scenario)
        self.learner = Learner(self.table, pooled=True)
        self._all_refs = _table(Variant(""), scenario).routes[_TOPICS[0]].refs

    def serve(
        self, steps: Sequence[Step], place: tuple[str | int, ...] = (), *, learn: bool = False
    ) -> list[Served]:
        """One session. What it teaches takes effect at the learner's next refresh."""
        served = []
        session: Session | None = None
        now, topic = 0.0, 0
        for index, step in enumerate(steps):
            now += _IDLE_SECONDS if step.after_idle else _TURN_SECONDS
            topic += step.phase is Phase.TOPIC_DRIFT
            if session:
                session = replace(session, cached_share=_warmth(step, session.pool, switched=False))
            situation = Situation(
                _turn(step, _TOPICS[topic % 2]),
                self.table,
                Recall(now=now, session=session),
                outlooks=self.learner.outlooks,
            )
            choice = decide(situation)
            assert isinstance(choice, Choice), choice
            choice = accept(situation, choice)
            pool = choice.pool.name
            # The published accounting starts every session on the small model.
            switched = pool != (session.pool if session else SMALL)
            reply = ReplyFacts(
                now=now,
                prompt_tokens=step.prompt_tokens,
                cached_tokens=_cached_tokens(step, pool, switched),
                output_tokens=step.output_tokens,
            )
            settlement = settle(situation, choice, reply)
            if learn:
                self.learner.add(settlement.lessons)
            after = settlement.session
            assert after
            session = after if session else replace(after, switches=int(switched))
            served.append(self.account(step, pool, switched, (*place, index)))
        return served

    def account(
        self, step: Step, pool: str, switched: bool, place: tuple[str | int, ...] = ()
    ) -> Served:
        preferred = for_demand(self._all_refs, step.demand).name
        cached = _cached_tokens(step, pool, switched)
        return Served(
            place=place,
            pool=pool,
            switched=switched,
            locked=step.phase in (Phase.TOOL_LOOP, Phase.PROVIDER_STATE),
            cost=_PRICES[pool].cost(step.prompt_tokens, cached, step.output_tokens),
            baseline=_PRICES[preferred].cost(step.prompt_tokens, 0, step.output_tokens),
            quality_delta=_QUALITY[pool] - _QUALITY[preferred],
            hard=preferred == FRONTIER,
        )


def _cached_tokens(step: Step, pool: str, switched: bool) -> int:
    return int(step.prompt_tokens * _warmth(step, pool, switched))


def _turn(step: Step, topic: str) -> Turn:
    return Turn(
        model="auto",
        headers={"topic": topic},
        session_key="simulated",
        stated_demand=step.demand,
        context_tokens=step.prompt_tokens,
        history_tokens=step.history_tokens,
        has_tool_results=step.phase is Phase.TOOL_LOOP,
        has_stored_state=step.phase is Phase.PROVIDER_STATE,
    )


def training_seeds(seeds: Sequence[int]) -> list[int]:
    """The first positive numbers that are not scored. `Random` ignores a seed's sign."""
    scored = set(map(abs, seeds))
    return list(islice((seed for seed in count(1) if seed not in scored), _TRAINING_SEEDS))


def play(variant: Variant, seeds: Sequence[int]) -> Iterator[Served]:
    """Lookahead first learns each scenario on other seeds, and nothing from the scored ones."""
    for scenario in SCENARIOS:
        simulation = Simulation(variant, scenario)
        for seed in training_seeds(seeds) if simulation.learner.is_needed else ():
            for steps in scenario.sessions(seed):
                simulation.serve(steps, learn=True)
            simulation.learner.refresh()
        for seed in seeds:
            for number, steps in enumerate(scenario.sessions(seed)):
                yield from simulation.serve(steps, (scenario.name, seed, number))


def score_variant(variant: Variant, turns: Sequence[Served]) -> Score:
    scored = score(variant.name, turns)
    if variant is _SINGLE_TURN:
        return dataclasses.replace(scored, published_cost_reduction_percent=0)
    return scored
