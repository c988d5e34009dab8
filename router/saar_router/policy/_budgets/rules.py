"""What becomes of a turn once its budget is spent."""

from copy import copy
from dataclasses import replace

from saar_router.policy._selection.candidates import serving, suited, uncordoned
from saar_router.policy._selection.replicas import pick_replica
from saar_router.policy._session.fallback import is_displaced
from saar_router.policy._session.free_turn import phase_of
from saar_router.policy._spent import SpentBudget
from saar_router.policy.outcome import Cause, Choice, Reason, Refusal
from saar_router.policy.routes import Ref, Route
from saar_router.policy.situation import Situation
from saar_router.resources.decision import ModelRef

# The client can act on these: it waits, or it compacts its history.
_TOLD_AS_THEY_ARE = (Cause.UNAVAILABLE, Cause.TOO_LONG)


def may_spend(outcome: Choice | Refusal) -> bool:
    """A turn whose pool is unavailable may yet wait for a replica."""
    return isinstance(outcome, Choice) or (
        outcome.cause is Cause.UNAVAILABLE and bool(outcome.pool)
    )


def has_grace(situation: Situation, outcome: Choice | Refusal) -> bool:
    """Whether a lock holds the turn. A client that names its pool is its own lock."""
    if outcome.route is None and situation.turn.model in situation.table.pools:
        return situation.turn.has_tool_results or situation.turn.has_provider_state
    return outcome.locked if isinstance(outcome, Choice) else outcome.lock is not None


def within_budget(
    situation: Situation, spent: SpentBudget, outcome: Choice | Refusal
) -> Choice | Refusal:
    """`outcome` is what the turn would get with money to spend."""
    if outcome.pool is None or not may_spend(outcome):
        return outcome
    is_held = isinstance(outcome, Choice) and outcome.reason is Reason.FALLBACK_HOLD
    if outcome.pool.name in spent.downgrade_to and not is_held:
        return outcome
    is_locked = has_grace(situation, outcome)
    if is_locked and spent.in_grace:
        return outcome
    route = outcome.route
    refusal = Refusal(Cause.BUDGET_SPENT, route=route)
    if route is None or (is_locked and situation.turn.has_provider_state):
        return refusal
    left = _pools_left(situation, route, spent)
    if isinstance(left, Refusal):
        is_told = left.pool is not None and left.cause in _TOLD_AS_THEY_ARE
        return Refusal(left.cause, left.pool, route) if is_told else refusal
    reason = Reason.BUDGET_REROUTED if is_locked else Reason.BUDGET_DOWNGRADE
    return _moved(situation, outcome, left, reason)


def _pools_left(situation: Situation, route: Route, spent: SpentBudget) -> list[Ref] | Refusal:
    """Those that the decision lists, if it lists any: it may keep its turns from the others."""
    pools, listed = situation.table.pools, {ref.name: ref for ref in route.refs}
    narrowed = copy(route)
    narrowed.refs = [listed[name] for name in spent.downgrade_to if name in listed] or [
        Ref(name, pools[name], ModelRef(name=name), pools[name].spec.quality, 0, 0)
        for name in spent.downgrade_to
        if name in pools
    ]
    refs = suited(situation, narrowed)
    for narrow in (uncordoned, serving):
        refs = refs if isinstance(refs, Refusal) else narrow(situation, narrowed, refs)
    return refs


def _moved(
    situation: Situation, wanted: Choice | Refusal, left: list[Ref], reason: Reason
) -> Choice:
    """The session goes home once there is money again, as after any fallback."""
    assert wanted.pool
    session, pool = situation.recall.session, left[0].pool
    replica = pick_replica(situation, pool, session.replica if session else "", draining=False)
    assert replica is not None, "a candidate has an untried replica"
    choice = Choice(
        pool=pool,
        replica=replica,
        reason=reason,
        phase=phase_of(situation.turn),
        route=wanted.route,
        candidates=left,
        home=session.home if session and is_displaced(session) else wanted.pool.name,
    )
    if isinstance(wanted, Refusal):
        return choice
    return replace(
        choice,
        phase=wanted.phase,
        preferred=wanted.preferred,
        demand=wanted.demand,
        streak=wanted.streak,
    )
