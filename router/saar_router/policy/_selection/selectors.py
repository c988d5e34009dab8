"""The selectors: which pool a turn would prefer if it had no session."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b

from saar_router.policy._learned.draw import Draw, Ground, draw
from saar_router.policy._learned.trust import trusted
from saar_router.policy._signals.demand import demand_in_session
from saar_router.policy._signals.judging import ESCALATE, classifier_prompt, escalation_prompt
from saar_router.policy._signals.progress import is_struggling
from saar_router.policy.outcome import NeedVerdict
from saar_router.policy.routes import Ref, Route, strongest, weakest
from saar_router.policy.situation import Situation
from saar_router.resources.decision import SelectorType


@dataclass(slots=True)
class Opinion:
    pick: Callable[[list[Ref]], Ref]
    """The best of any refs, so that one opinion also orders the fallbacks."""
    confidence: float = 1.0
    demand: float | None = None
    urgent: bool = False
    """The session is in trouble, so moving up is worth any price."""
    streak: int | None = None
    draw: Draw | None = None
    """The session is to keep this pool, whatever the qualities."""


def consult(situation: Situation, route: Route, refs: list[Ref]) -> Opinion | NeedVerdict:
    return _SELECTORS[route.selector.type](situation, route, refs)


def turn_demand(situation: Situation, route: Route) -> float:
    turn, session = situation.turn, situation.recall.session
    if turn.stated_demand is not None:
        return turn.stated_demand
    return demand_in_session(turn, route.calibration, session.demand if session else None)


def for_demand(refs: list[Ref], demand: float) -> Ref:
    if reached := [ref for ref in refs if ref.min_demand <= demand]:
        return min(reached, key=lambda ref: (-ref.quality, -ref.min_demand, _expense(ref)))
    return min(refs, key=lambda ref: (ref.min_demand, ref.quality, _expense(ref)))


def is_earned(route: Route, ideal: Ref, opinion: Opinion) -> bool:
    """Whether the pick would stand if none of the decision's pools were missing."""
    listed = route.spec.model_refs
    if len(route.refs) == len(listed):
        return True
    place = listed.index(ideal.spec)
    if opinion.demand is not None:
        stated = ideal.spec.min_demand
        return opinion.demand >= (place / len(listed) if stated is None else stated)
    return opinion.urgent or opinion.draw is not None or place == 0


def _expense(ref: Ref) -> tuple[float, float]:
    price, replicas = ref.pool.spec.price, ref.pool.replicas
    return price.input + price.output, sum(r.load for r in replicas) / max(1, len(replicas))


def _first(refs: list[Ref]) -> Ref:
    return refs[0]


def _named(name: str | None, otherwise: Callable[[list[Ref]], Ref]) -> Callable[[list[Ref]], Ref]:
    return lambda refs: next((ref for ref in refs if ref.name == name), None) or otherwise(refs)


def _unchanged(
    situation: Situation, otherwise: Callable[[list[Ref]], Ref]
) -> Callable[[list[Ref]], Ref]:
    """With nothing to go on, a selector prefers the session's home, or where it is."""
    session = situation.recall.session
    return _named(session.home, _named(session.pool, otherwise)) if session else otherwise


def _hybrid(situation: Situation, route: Route, refs: list[Ref]) -> Opinion:
    demand = turn_demand(situation, route)
    margin = min((abs(demand - ref.min_demand) for ref in refs if ref.min_demand), default=1)
    return Opinion(lambda among: for_demand(among, demand), min(1, 0.5 + 2 * margin), demand)


def _static(situation: Situation, route: Route, refs: list[Ref]) -> Opinion:
    return Opinion(_first)


def _random(situation: Situation, route: Route, refs: list[Ref]) -> Opinion:
    turn, session = situation.turn, situation.recall.session
    lot = turn.draw
    if route.selector.seed is not None:
        place = (session.turns if session else 0) if turn.session_key else turn.sequence
        digest = blake2b(
            f"{route.selector.seed} {turn.session_key} {place}".encode(), digest_size=6
        )
        lot = int.from_bytes(digest.digest()) / 2**48

    def pick(among: list[Ref]) -> Ref:
        # The draw is known to lie in the share of a pool that is out, so a stand-in needs another.
        own_draw = lot if len(among) == len(refs) else lot * 2**10 % 1
        remaining = own_draw * sum(ref.spec.weight for ref in among)
        for ref in among:
            remaining -= ref.spec.weight
            if remaining < 0:
                return ref
        return max(among, key=lambda ref: ref.spec.weight)

    return Opinion(pick, pick(refs).spec.weight / (sum(ref.spec.weight for ref in refs) or 1))


def _classifier(situation: Situation, route: Route, refs: list[Ref]) -> Opinion | NeedVerdict:
    turn = situation.turn
    if len(refs) > 1 and not turn.side_request and route.name not in situation.verdicts:
        options = [(ref.name, ref.spec.description or ref.name) for ref in refs]
        return NeedVerdict(route, classifier_prompt(turn.activity(), options))
    verdict = situation.verdicts.get(route.name)
    unchanged = _unchanged(situation, _first)
    return Opinion(_named(verdict, unchanged), 1.0 if verdict or len(refs) == 1 else 0.0)


def _escalation(situation: Situation, route: Route, refs: list[Ref]) -> Opinion | NeedVerdict:
    turn, session = situation.turn, situation.recall.session
    streak = session.streak if session and session.decision == route.name else 0
    needed = route.selector.confirmations
    # Without a session no streak can build up, so a verdict would be wasted.
    if streak < needed and turn.session_key and not turn.side_request:
        if route.name not in situation.verdicts:
            return NeedVerdict(route, escalation_prompt(turn.activity()))
        if verdict := situation.verdicts[route.name]:
            streak = streak + 1 if verdict == ESCALATE else 0
    if session and streak >= needed:
        return Opinion(strongest, urgent=True, streak=streak)
    return Opinion(weakest, 1 - streak / (2 * needed), streak=streak)


def _stage(situation: Situation, route: Route, refs: list[Ref]) -> Opinion:
    struggling = is_struggling(situation.turn.activity())
    if struggling is None:
        return Opinion(_unchanged(situation, weakest), confidence=0.5)
    return Opinion(strongest if struggling else weakest, urgent=struggling)


def _learned(situation: Situation, route: Route, refs: list[Ref]) -> Opinion:
    turn = situation.turn
    # A session's lot stands in for the turn's, so that sibling sub-agents and a dry run agree.
    seed = f"{route.name} {turn.family or turn.draw}"

    def draw_among(among: list[Ref]) -> Draw:
        among = [ref for ref in among if not ref.pool.spec.cordoned] or among
        arms = [(ref.name, ref.pool.spec.model) for ref in among]
        evidence = trusted(situation.experience.get(route.name, {}), arms, turn.caller, seed)
        by_pool = {ref.name: each for ref, each in zip(among, evidence, strict=True)}
        return draw(by_pool, route.selector.success_value, seed)

    def stand_in(among: list[Ref]) -> Ref:
        return _named(draw_among(among).pool, _first)(among)

    drawn = _drawn_before(situation, route, refs) or draw_among(refs)
    confidence = 1 / len(refs) if drawn.ground in (Ground.TRIAL, Ground.SPOT_CHECK) else 1.0
    is_its_own = (session := situation.recall.session) and session.decision == route.name
    otherwise = _unchanged(situation, stand_in) if is_its_own else stand_in
    return Opinion(_named(drawn.pool, otherwise), confidence, draw=drawn)


def _drawn_before(situation: Situation, route: Route, refs: list[Ref]) -> Draw | None:
    names = [ref.name for ref in refs]
    holders = (situation.recall.session, Ground.KEPT), (situation.parent, Ground.PARENT)
    for session, ground in holders:
        if session is None:
            continue
        # It may be older than the selector, have begun on a spent budget, or have a turn that its
        # drawn pool cannot take.
        others = (session.home, session.pool) if session.decision == route.name else ()
        for pool in (dict(session.drawn).get(route.name), *others):
            if pool in names:
                return Draw(pool, ground)
    return None


_SELECTORS: dict[SelectorType, Callable[[Situation, Route, list[Ref]], Opinion | NeedVerdict]] = {
    SelectorType.HYBRID: _hybrid,
    SelectorType.STATIC: _static,
    SelectorType.RANDOM: _random,
    SelectorType.CLASSIFIER: _classifier,
    SelectorType.ESCALATION: _escalation,
    SelectorType.STAGE: _stage,
    SelectorType.LEARNED: _learned,
}
