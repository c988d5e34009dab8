"""The two hard locks: provider state stays on its replica, a tool loop on its pool."""

from dataclasses import replace

from saar_router.policy._selection.candidates import surely_overflows, understands_state
from saar_router.policy._selection.replicas import pick_replica, untried
from saar_router.policy._session.free_turn import choose_freely
from saar_router.policy.outcome import Cause, Choice, NeedVerdict, Phase, Reason, Refusal
from saar_router.policy.routes import Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Owner, Pool, Replica, Session
from saar_router.resources.decision import OwnerAction

Outcome = Choice | Refusal | NeedVerdict


def apply_locks(situation: Situation, route: Route | None) -> Outcome | None:
    """None when no lock holds the turn.

    A lock is off only when both the decision that issued the state and the one that matches now
    have it off, so neither drift nor a reload lifts it.
    """
    turn, recall = situation.turn, situation.recall
    if turn.has_provider_state and _binds(
        recall.state_owner, route is None or route.rules.context_portability_hard_lock
    ):
        return _hold_state(situation, route)
    locks_loops = route is None or route.rules.tool_loop_hard_lock
    if turn.has_tool_results:
        if _binds(recall.call_owner, locks_loops):
            return _hold_loop(situation, route, recall.call_owner)
    elif (
        locks_loops
        and (session := recall.session)
        and session.open_loop
        and (session.compacted or turn.resumes_work)
    ):
        return _hold_loop(situation, route, _last_owner(session))
    return None


def _binds(owner: Owner | None, lock_is_on: bool) -> bool:
    return lock_is_on or (owner is not None and owner.binding)


def _last_owner(session: Session) -> Owner:
    return Owner(session.pool, session.replica, session.decision)


def _must_wait_for_memory(situation: Situation) -> bool:
    return situation.recall.degraded and not situation.guess_when_degraded


def _hold_state(situation: Situation, route: Route | None) -> Outcome:
    turn, recall = situation.turn, situation.recall
    owner, reason = recall.state_owner, Reason.PROVIDER_STATE_LOCK
    if owner is None:
        if _must_wait_for_memory(situation):
            return Refusal(Cause.MEMORY_LOST, route=route, lock=reason)
        guess = _last_owner(recall.session) if recall.session else _only_issuer(situation, route)
        if isinstance(guess, Cause):
            return Refusal(guess, route=route, lock=reason)
        owner, reason = guess, Reason.OWNER_ASSUMED
    pool = situation.table.pools.get(owner.pool)
    if pool is None:
        return Refusal(Cause.STATE_LOST, route=route, lock=reason)
    if not understands_state(turn, pool):
        return Refusal(Cause.NO_STORE, pool, route, reason)
    if not turn.has_stored_state:
        replica = pick_replica(situation, pool, owner.replica, draining=True)
    elif any(r.id == owner.replica for r in pool.replicas):
        replica = next((r for r in untried(situation, pool) if r.id == owner.replica), None)
    else:
        return Refusal(Cause.STATE_LOST, pool, route, reason)
    return _held(situation, route, pool, replica, reason, Phase.PROVIDER_STATE)


def _only_issuer(situation: Situation, route: Route | None) -> Owner | Cause:
    turn = situation.turn
    pools = [ref.pool for ref in route.refs] if route else []
    possible = [p for p in pools if p.spec.admits(turn.caller) and understands_state(turn, p)]
    if pools and not possible:
        return Cause.NO_STORE
    if not turn.has_stored_state and len(possible) == 1:
        return Owner(possible[0].name)
    issuers = [Owner(pool.name, replica.id) for pool in possible for replica in pool.replicas]
    return issuers[0] if len(issuers) == 1 else Cause.STATE_LOST


def _hold_loop(situation: Situation, route: Route | None, owner: Owner | None) -> Outcome | None:
    session, reason = situation.recall.session, Reason.TOOL_LOOP_LOCK
    if owner is None or situation.recall.call_owner_doubtful:
        if _must_wait_for_memory(situation):
            return Refusal(Cause.MEMORY_LOST, route=route, lock=reason)
        reason = Reason.OWNER_ASSUMED
        if owner is None and session:
            owner = _last_owner(session)
    if owner is None:
        return _release(situation, route, Reason.OWNER_UNKNOWN)
    pool = situation.table.pools.get(owner.pool)
    if pool is None:
        return _release(situation, route, Reason.OWNER_GONE)
    replica = pick_replica(situation, pool, owner.replica, draining=True)
    held = _held(situation, route, pool, replica, reason, Phase.TOOL_LOOP)
    if route is None or pool.name in situation.overflowed:
        return held
    if _may_reroute(situation, situation.table.routes.get(owner.decision, route), pool):
        return _reroute(situation, route, pool, held)
    turn = situation.turn
    is_movable = not (turn.has_signed_reasoning or turn.side_request or situation.spent)
    if route.selector.escalate_mid_loop and is_movable:
        return _escalate(situation, route, pool, held)
    return held


def _may_reroute(situation: Situation, issuer: Route, pool: Pool) -> bool:
    setting = issuer.rules.owner_unavailable
    return (
        setting.action is OwnerAction.REROUTE
        and pool.failing_seconds >= setting.after_seconds
        and not any(replica.healthy for replica in untried(situation, pool))
    )


def _reroute(situation: Situation, route: Route, pool: Pool, held: Outcome) -> Outcome:
    outcome = _release(situation, route, Reason.OWNER_REROUTED)
    if isinstance(outcome, NeedVerdict) or (
        isinstance(outcome, Choice) and outcome.pool is not pool
    ):
        return outcome
    return held


def _escalate(situation: Situation, route: Route, pool: Pool, held: Outcome) -> Outcome:
    outcome = _release(situation, route, Reason.ESCALATED_MID_LOOP)
    if isinstance(outcome, NeedVerdict):
        return outcome
    if isinstance(outcome, Choice):
        if outcome.urgent and _strength(route, outcome.pool) > _strength(route, pool):
            return outcome
        if isinstance(held, Choice):
            return replace(held, streak=outcome.streak)
    return held


def _strength(route: Route, pool: Pool) -> tuple[float, int]:
    """Among equal qualities, modelRefs lists the weak pool first."""
    places = (place for place, ref in enumerate(route.refs) if ref.pool is pool)
    return pool.spec.quality, next(places, len(route.refs))


def _release(situation: Situation, route: Route | None, reason: Reason) -> Outcome | None:
    if route is None:
        return None
    return choose_freely(situation, route, afresh=True, released_by=reason)


def _held(
    situation: Situation,
    route: Route | None,
    pool: Pool,
    replica: Replica | None,
    reason: Reason,
    phase: Phase,
) -> Choice | Refusal:
    if not pool.spec.admits(situation.turn.caller):
        return Refusal(Cause.FORBIDDEN, pool, route, reason)
    if surely_overflows(situation, pool):
        return Refusal(Cause.TOO_LONG, pool, route, reason)
    if replica is None:
        return Refusal(Cause.UNAVAILABLE, pool, route, reason)
    return Choice(pool=pool, replica=replica, reason=reason, phase=phase, route=route, locked=True)
