"""The choice for a turn that no lock holds."""

from saar_router.policy._selection.candidates import eligible, fits, is_ready, serving, unsuited
from saar_router.policy._selection.replicas import pick_replica
from saar_router.policy._selection.selectors import Opinion, consult
from saar_router.policy._session.session_rules import Ruling, holding_reason, overrule_by_plan, rule
from saar_router.policy._session.shadow import shadow_session
from saar_router.policy.outcome import Choice, NeedVerdict, Phase, Reason, Refusal, ShadowChoice
from saar_router.policy.routes import Ref, Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool, Session
from saar_router.policy.turn import Turn
from saar_router.resources.decision import SelectorType, SessionPolicy

_RESET_PHASES = {Reason.DECISION_DRIFT: Phase.TOPIC_DRIFT, Reason.IDLE_RESET: Phase.IDLE_BOUNDARY}
_ESCALATING = (SelectorType.ESCALATION, SelectorType.STAGE)


def phase_of(turn: Turn) -> Phase:
    if turn.has_provider_state:
        return Phase.PROVIDER_STATE
    return Phase.TOOL_LOOP if turn.has_tool_results else Phase.USER_TURN


def choose_freely(
    situation: Situation, route: Route, *, afresh: bool = False
) -> Choice | Refusal | NeedVerdict:
    """With `afresh`, the session rules are skipped and the preference stands."""
    session = None if afresh else situation.recall.session
    refs = eligible(situation, route)
    if isinstance(refs, Refusal):
        return refs
    current = next((ref for ref in refs if session and ref.name == session.pool), None)
    shadow_policy = route.rules.shadow_policy
    if session and current and route.selector.type not in _ESCALATING and not shadow_policy:
        held = holding_reason(situation, route, route.rules.policy, session)
        if held and _can_serve(situation, current.pool):
            return _choice(situation, route, current.pool, held)

    opinion = consult(situation, route, refs)
    if isinstance(opinion, NeedVerdict):
        return opinion
    choice = _apply(
        situation, route, None if afresh else route.rules.policy, session, refs, opinion
    )
    if shadow_policy and not afresh and isinstance(choice, Choice):
        other = _apply(situation, route, shadow_policy, shadow_session(session), refs, opinion)
        if isinstance(other, Choice):
            choice.shadow = ShadowChoice(shadow_policy, other.pool.name, other.reason, other.plan)
    return choice


def _apply(
    situation: Situation,
    route: Route,
    policy: SessionPolicy | None,
    session: Session | None,
    refs: list[Ref],
    opinion: Opinion,
) -> Choice | Refusal:
    """Without a policy, the preference stands."""
    current = next((ref for ref in refs if session and ref.name == session.pool), None)
    ideal = opinion.pick(refs)
    candidates = serving(
        situation, route, [ref for ref in refs if ref.spec.fallback or ref in (ideal, current)]
    )
    if isinstance(candidates, Refusal):
        return candidates
    preferred = ideal
    if ideal not in candidates:
        preferred = opinion.pick([ref for ref in candidates if ref.spec.fallback] or candidates)

    ruling = Ruling(preferred, Reason.NEW_SESSION)
    if policy:
        ruling = rule(situation, route, policy, session, candidates, preferred)
    if policy is SessionPolicy.LOOKAHEAD:
        ruling = overrule_by_plan(situation, route, session, refs, candidates, preferred, ruling)
    if opinion.urgent and ruling.ref is not preferred:
        ruling = Ruling(preferred, Reason.ESCALATED)
    choice = _choice(situation, route, ruling.ref.pool, ruling.reason)
    choice.candidates, choice.preferred, choice.price = candidates, preferred, ruling.price
    choice.confidence, choice.demand = opinion.confidence, opinion.demand
    choice.urgent, choice.streak, choice.plan = opinion.urgent, opinion.streak, ruling.plan
    return choice


def stay_for_side_request(situation: Situation, route: Route | None) -> Choice | None:
    """A title or a summary reads the session's context, which is cached on its pool."""
    session = situation.recall.session
    pool = situation.table.pools.get(session.pool) if session else None
    if pool and not unsuited(situation.turn, pool) and _can_serve(situation, pool):
        return _choice(situation, route, pool, Reason.SIDE_REQUEST)
    return None


def _can_serve(situation: Situation, pool: Pool) -> bool:
    return fits(situation, pool) and is_ready(situation, pool)


def _choice(situation: Situation, route: Route | None, pool: Pool, reason: Reason) -> Choice:
    session = situation.recall.session
    replica = pick_replica(situation, pool, session.replica if session else "", draining=False)
    assert replica is not None, "a candidate has an untried replica"
    phase = _RESET_PHASES.get(reason) or phase_of(situation.turn)
    return Choice(pool=pool, replica=replica, reason=reason, phase=phase, route=route)
