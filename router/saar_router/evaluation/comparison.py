"""Scores each policy on a recording, with the user's pools, prices and decisions."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

from saar_router.evaluation._yardsticks import best_mix
from saar_router.evaluation.recordings.recording import RecordedTurn, Recording
from saar_router.evaluation.replay import Played, cost_on, offline_table, replay
from saar_router.evaluation.score import Score, Served, score
from saar_router.policy.state import Pool
from saar_router.resources.configuration import Configuration
from saar_router.resources.decision import (
    RoutingDecision,
    SelectorType,
    SessionPolicy,
)

_REPLAYABLE = (SelectorType.HYBRID, SelectorType.STATIC, SelectorType.RANDOM)
_UNBOUND = {"policy": SessionPolicy.PER_REQUEST, "tool_loop_hard_lock": False, "latch_only": None}


class Comparison:
    """Raises ValueError when the configuration can serve none of the recording."""

    def __init__(self, recording: Recording, configuration: Configuration) -> None:
        self.notes = list(recording.assumptions)
        self._sessions = recording.sessions
        self._turns = [turn for session in recording.sessions for turn in session]
        self._configuration = self._adapted(configuration)
        self._preferred = list(replay(self._with(_UNBOUND), self._sessions))
        if not any(self._preferred):
            raise ValueError("none of its turns matches a decision that has a pool to take it")
        if refused := self._preferred.count(None):
            self.notes.append(f"{refused:,} turns are left out: no decision or pool can take them.")

    def scores(self) -> list[Score]:
        scores = [self.score(policy.value, {"policy": policy}) for policy in SessionPolicy]
        pools = offline_table(self._configuration).pools.values()
        singles = [self._alone(pool) for pool in pools]
        in_force = next(s for s in scores if s.policy == self._usual.spec.session.policy)
        scores += [*singles, self._mixed(singles, in_force)]
        if not scores[0].baseline_cost:
            self.notes.append("The strongest pool has no price, so cost reductions show as 0.")
        if any(scored.unsafe_switches for scored in scores):
            self.notes.append(
                "An unsafe switch is a tool loop that changed pool: its lock is off, or it outgrew "
                "its pool's context, where a client would get an error and have to start afresh."
            )
        self.notes.append(
            "A tool loop has the demand of the message that opened it, unless a turn states its "
            "own. A turn fell short if it got less quality than it preferred."
        )
        self.notes.append(
            "Cost reduction is against the decision's strongest pool serving every turn, with its "
            "cache. A switch or an idle timeout loses the whole cache. Lookahead starts knowing "
            "nothing and learns from earlier sessions only. Quality is the number given to each "
            "pool, not a measured outcome, and each reply is taken to be the same on any pool."
        )
        return scores

    def score(self, name: str, rules: Mapping[str, Any]) -> Score:
        return score(name, self._served(replay(self._with(rules), self._sessions)))

    def _alone(self, pool: Pool) -> Score:
        """On every turn, since a pool that is too small would else be scored on the easy rest."""
        outcomes = [
            wanted and wanted._replace(pool=pool, switched=False, cost=_cost(pool, turn, wanted))
            for turn, wanted in zip(self._turns, self._preferred, strict=True)
        ]
        window = pool.context_length or math.inf
        if beyond := sum(recorded.turn.context_tokens > window for recorded in self._turns):
            self.notes.append(
                f"always-{pool.name} counts {beyond:,} turns that its window could not hold."
            )
        return score(f"always-{pool.name}", self._served(outcomes))

    def _mixed(self, singles: list[Score], rival: Score) -> Score:
        mix = best_mix(singles, rival.cost)
        expected = mix.expected()
        cost = "the cost" if math.isclose(expected.cost, rival.cost) else "the nearest to the cost"
        self.notes.append(
            f"random-mix is the best draw of a pool for each session at {cost} of {rival.policy}, "
            f"the policy in force: {mix.dearer_share:.0%} {mix.dearer.policy}, and otherwise "
            f"{mix.cheaper.policy}."
        )
        return expected

    def _served(self, outcomes: Iterable[Played | None]) -> list[Served]:
        served = []
        for recorded, wanted, played in zip(self._turns, self._preferred, outcomes, strict=True):
            if wanted and played:
                strongest = wanted.route.strongest_pool or wanted.pool
                served.append(
                    Served(
                        place=(),
                        pool=played.pool.name,
                        switched=played.switched,
                        locked=recorded.turn.has_tool_results,
                        cost=played.cost,
                        baseline=_cost(strongest, recorded, wanted),
                        quality_delta=played.pool.spec.quality - wanted.pool.spec.quality,
                        hard=wanted.pool.spec.quality == strongest.spec.quality,
                    )
                )
        return served

    def _with(self, rules: Mapping[str, Any]) -> Configuration:
        update = {"shadow_policy": None, **rules}
        decisions = {
            name: _changed(decision, session=decision.spec.session.model_copy(update=update))
            for name, decision in self._configuration.decisions.items()
        }
        return dataclasses.replace(self._configuration, decisions=decisions)

    def _adapted(self, configuration: Configuration) -> Configuration:
        """Leaves out what a recording cannot answer, and points each turn at its decision."""
        if not configuration.decisions:
            raise ValueError("the manifests hold no RoutingDecision to replay it under")
        decisions, pools = dict(configuration.decisions), dict(configuration.pools)
        for name, decision in decisions.items():
            selector = decision.spec.selector
            if selector.type not in _REPLAYABLE:
                self.notes.append(f"Hybrid stands in for {name}'s selector, {selector.type}.")
                hybrid = {"type": SelectorType.HYBRID, "escalate_mid_loop": False}
                decisions[name] = _changed(decision, selector=selector.model_copy(update=hybrid))
        if not any(recorded.turn.caller for recorded in self._turns):
            for name, pool in pools.items():
                open_spec = pool.spec.model_copy(update={"allowed_callers": None})
                pools[name] = pool.model_copy(update={"spec": open_spec})
        decisions = self._aim_turns(decisions)
        return dataclasses.replace(configuration, decisions=decisions, pools=pools)

    def _aim_turns(self, decisions: dict[str, RoutingDecision]) -> dict[str, RoutingDecision]:
        # The catch-all for `auto`, or what comes closest.
        usual = self._usual = min(
            decisions.values(),
            key=lambda d: ("auto" not in d.spec.models, bool(d.spec.matches), d.spec.priority),
        )
        if any(recorded.decision in decisions for recorded in self._turns):
            for recorded in self._turns:
                name = recorded.decision if recorded.decision in decisions else usual.name
                recorded.turn.model = f"decision {name}"
            if lost := sum(recorded.decision not in decisions for recorded in self._turns):
                self.notes.append(f"{lost:,} turns of other decisions go to {usual.name}.")
            return {
                name: _changed(decision, models=[f"decision {name}"], matches=[])
                for name, decision in decisions.items()
            }
        named = {model for decision in decisions.values() for model in decision.spec.models}
        for recorded in self._turns:
            if recorded.turn.model not in named:
                recorded.turn.model = usual.spec.models[0]
        if any(decision.spec.matches for decision in decisions.values()):
            self.notes.append(
                "Match conditions never hold on what the recording lacks, such as headers, nor on "
                "similarTo."
            )
        return decisions


def _cost(pool: Pool, recorded: RecordedTurn, played: Played) -> float:
    """On a pool that serves the whole session."""
    return cost_on(pool, recorded, warm=not played.idle)


def _changed(decision: RoutingDecision, **fields: object) -> RoutingDecision:
    return decision.model_copy(update={"spec": decision.spec.model_copy(update=fields)})
