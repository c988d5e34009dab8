"""The choice for a turn that no lock holds."""

from dataclasses import dataclass

from saar_router.policy._selection.candidates import (
    awaited,
    can_serve,
    fits,
    is_ready,
    obstacle,
    serving,
    suited,
    uncordoned,
    unsuited,
)
from saar_router.policy._selection.replicas import pick_replica
from saar_router.policy._selection.selectors import Opinion, consult, is_earned
from saar_router.policy._session.fallback import home_of, is_displaced, send_home
from saar_router.policy._session.policies import POLICIES
from saar_router.policy._session.session_rules import Ruling, holding_reason, overrule_by_plan, rule
from saar_router.policy._session.shadow import shadow_session
from saar_router.policy.outcome import (
    Cause,
    Choice,
    NeedVerdict,
    Phase,
    Reason,
    Refusal,
    ShadowChoice,
)
from saar_router.policy.routes import Ref, Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool, Replica, Session
from saar_router.policy.turn import Turn
from saar_router.resources.decision import SelectorType, SessionPolicy

_RESET_PHASES = {Reason.DECISION_DRIFT: Phase.TOPIC_DRIFT, Reason.IDLE_RESET: Phase.IDLE_BOUNDARY}
_ESCALATING = (SelectorType.ESCALATION, SelectorType.STAGE)


def phase_of(turn: Turn) -> Phase:
    if turn.has_provider_state:
        return Phase.PROVIDER_STATE
    return Phase.TOOL_LOOP if turn.has_tool_results else Phase.USER_TURN


@dataclass(slots=True)
class _Weighed:
    ruling: Ruling
    candidates: list[Ref]
    preferred: Ref
    home: str
    missed: str = ""


def choose_freely(
    situation: Situation, route: Route, *, afresh: bool = False, released_by: Reason | None = None
) -> Choice | Refusal | NeedVerdict:
    """With `afresh`, the session rules are skipped and the preference stands.

    `released_by` is why a tool loop is free, and becomes the choice's reason.
    """
    session = None if afresh else situation.recall.session
    refs = suited(situation, route)
    if isinstance(refs, Refusal):
        return refs
    if session and (held := _hold_unasked(situation, route, session, refs)):
        return held
    opinion = consult(situation, route, refs)
    if isinstance(opinion, NeedVerdict):
        return opinion
    policy = None if afresh else route.rules.policy
    weighed = _weigh(situation, route, policy, session, refs, opinion)
    if isinstance(weighed, Refusal):
        return weighed
    ruling, candidates, turn = weighed.ruling, weighed.candidates, situation.turn
    reason = Reason.SIDE_REQUEST if turn.side_request else ruling.reason
    others = (ref.pool for ref in route.refs if ref not in candidates)
    return Choice(
        pool=ruling.ref.pool,
        replica=_replica(situation, ruling.ref.pool),
        reason=released_by or reason,
        phase=Phase.TOOL_LOOP if released_by else _RESET_PHASES.get(reason) or phase_of(turn),
        route=route,
        confidence=opinion.confidence,
        candidates=candidates,
        left_out=[(pool.name, why) for pool in others if (why := obstacle(situation, pool))],
        preferred=weighed.preferred,
        home=_rerouted_from(situation) if released_by is Reason.OWNER_REROUTED else weighed.home,
        missed=weighed.missed,
        demand=opinion.demand,
        urgent=opinion.urgent,
        streak=opinion.streak,
        price=ruling.price,
        plan=ruling.plan,
        draw=opinion.draw,
        shadow=None if afresh else _shadow(situation, route, refs, opinion),
    )


def stay_for_side_request(situation: Situation, route: Route | None) -> Choice | None:
    """A title or a summary reads the session's context, which is cached on its pool."""
    session = situation.recall.session
    pool = situation.table.pools.get(session.pool) if session else None
    if pool is None or unsuited(situation.turn, pool):
        return None
    if fits(situation, pool) and is_ready(situation, pool):
        return _stay(situation, route, pool, Reason.SIDE_REQUEST)
    return None


def _hold_unasked(
    situation: Situation, route: Route, session: Session, refs: list[Ref]
) -> Choice | None:
    """For a session that stays whatever the selector would say, so that no judge is paid."""
    if route.selector.type in _ESCALATING or route.rules.shadow_policy:
        return None
    reason = holding_reason(situation, route, route.rules.policy, session)
    if reason is None:
        return None
    pools = {ref.name: ref.pool for ref in refs if can_serve(situation, ref.pool)}
    if session.pool not in pools or (is_displaced(session) and session.home in pools):
        return None
    return _stay(situation, route, pools[session.pool], reason)


def _weigh(
    situation: Situation,
    route: Route,
    policy: SessionPolicy | None,
    session: Session | None,
    refs: list[Ref],
    opinion: Opinion,
) -> _Weighed | Refusal:
    """Without a policy, the preference stands."""

    def ruling_among(candidates: list[Ref], preferred: Ref) -> Ruling:
        ruling = Ruling(preferred, Reason.NEW_SESSION)
        if policy:
            ruling = rule(situation, route, policy, session, candidates, preferred)
        if opinion.draw:
            return Ruling(preferred, Reason.DRAWN) if ruling.price else ruling
        if policy and POLICIES[policy].plans:
            ruling = overrule_by_plan(
                situation, route, session, refs, candidates, preferred, ruling
            )
        if opinion.urgent and ruling.ref is not preferred:
            return Ruling(preferred, Reason.ESCALATED)
        return ruling

    current = next((ref for ref in refs if session and ref.name == session.pool), None)
    home = home_of(situation, route, policy, session, refs, opinion) if policy and session else None
    ideal = opinion.pick(refs)
    entitled = (ideal if is_earned(route, ideal, opinion) else None, current, home)
    allowed = [ref for ref in refs if ref.spec.fallback or ref in entitled]
    open_refs = uncordoned(situation, route, allowed)
    if isinstance(open_refs, Refusal):
        return open_refs
    candidates = serving(situation, route, open_refs)
    if isinstance(candidates, Refusal):
        if candidates.cause is Cause.UNAVAILABLE and (coming := awaited(situation, open_refs)):
            first = ideal if ideal in coming else opinion.pick(coming)
            candidates.pool = ruling_among(coming, first).ref.pool
        return candidates
    stand_in = ideal
    if ideal not in candidates:
        stand_in = opinion.pick([ref for ref in candidates if ref.spec.fallback] or candidates)
    ruling = ruling_among(candidates, stand_in)

    if home and session:
        ruling = send_home(situation, session, home, candidates, ruling)
        has_moved_on = (
            current in candidates and ruling.ref is ideal and ideal not in (current, home)
        )
        return _Weighed(ruling, candidates, ideal, "" if has_moved_on else home.name)
    missed = ""
    if len(candidates) < len(allowed):
        # A pool that is too small is not out: the prompt will not shrink by waiting.
        were_up = [ref for ref in allowed if ref in candidates or fits(situation, ref.pool)]
        unhindered = ruling_among(were_up, ideal if ideal in were_up else stand_in)
        has_to_move = ruling.ref is not current or ruling.reason in _RESET_PHASES
        if unhindered.ref not in (*candidates, ruling.ref):
            missed = unhindered.ref.name
        if has_to_move and missed:
            return _Weighed(ruling, candidates, ideal, missed, missed)
    is_at_home = session is not None and session.home == session.pool == ruling.ref.name
    return _Weighed(ruling, candidates, ideal, ruling.ref.name if is_at_home else "", missed)


def _shadow(
    situation: Situation, route: Route, refs: list[Ref], opinion: Opinion
) -> ShadowChoice | None:
    if (policy := route.rules.shadow_policy) is None:
        return None
    other = _weigh(
        situation, route, policy, shadow_session(situation.recall.session), refs, opinion
    )
    if isinstance(other, Refusal):
        return None
    return ShadowChoice(policy, other.ruling.ref.name, other.ruling.reason, other.ruling.plan)


def _rerouted_from(situation: Situation) -> str | None:
    """A session that is displaced already keeps its first home."""
    session, owner = situation.recall.session, situation.recall.call_owner
    if session is None:
        return owner.pool if owner else None
    return session.home if is_displaced(session) else session.pool


def _stay(situation: Situation, route: Route | None, pool: Pool, reason: Reason) -> Choice:
    replica, phase = _replica(situation, pool), phase_of(situation.turn)
    return Choice(pool=pool, replica=replica, reason=reason, phase=phase, route=route)


def _replica(situation: Situation, pool: Pool) -> Replica:
    session = situation.recall.session
    replica = pick_replica(situation, pool, session.replica if session else "", draining=False)
    assert replica is not None, "a candidate has an untried replica"
    return replica
