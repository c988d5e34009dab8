"""The decision function, which the server, the dry run and the evaluations all call."""

from dataclasses import replace

from saar_router.policy._budgets.rules import within_budget
from saar_router.policy._selection.candidates import notes_will_do, surely_overflows, unsuited
from saar_router.policy._selection.replicas import pick_replica, untried
from saar_router.policy._session.free_turn import choose_freely, phase_of, stay_for_side_request
from saar_router.policy._session.locks import apply_locks
from saar_router.policy._session.remembering import remember_choice
from saar_router.policy.outcome import (
    Cause,
    Choice,
    NeedSimilarities,
    NeedVerdict,
    Question,
    Reason,
    Refusal,
)
from saar_router.policy.routes import Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool


def decide(situation: Situation) -> Choice | Refusal | Question:
    """After a Question, the host adds the answer to the situation and calls again."""
    outcome = _choose(situation)
    if spent := situation.spent:
        if isinstance(outcome, NeedVerdict):  # A judge costs money too.
            unjudged = {**situation.verdicts, outcome.route.name: None}
            outcome = _choose(replace(situation, verdicts=unjudged))
        if isinstance(outcome, Choice | Refusal):
            outcome = within_budget(situation, spent, outcome)
    if isinstance(outcome, Choice) and situation.turn.model not in situation.table.pools:
        remember_choice(situation, outcome)
    return outcome


def _choose(situation: Situation) -> Choice | Refusal | Question:
    turn, recall = situation.turn, situation.recall
    if pool := situation.table.pools.get(turn.model):
        return _direct(situation, pool)
    routes = situation.table.routes_for(turn.model, turn.caller)
    # A recorded owner outlives even the deletion of the last decision for its model name.
    if not routes and not recall.call_owner and not recall.state_owner:
        return Refusal(Cause.UNKNOWN_MODEL)
    route = match_route(situation, routes)
    if isinstance(route, NeedSimilarities):
        return route

    outcome = apply_locks(situation, route)
    if outcome is None and turn.side_request:
        outcome = stay_for_side_request(situation, route)
    if outcome is None:
        if route is None:
            return Refusal(Cause.NO_MATCH if routes else Cause.UNKNOWN_MODEL)
        outcome = choose_freely(situation, route, afresh=bool(turn.side_request))
    return outcome


def match_route(situation: Situation, routes: list[Route]) -> Route | NeedSimilarities | None:
    ruled_out = situation.table._screen.rules_out(situation.turn)
    for route in routes:
        if route.matcher in ruled_out:
            continue
        # In a cluster a decision can name only pools that do not exist.
        if not route.refs and any(other.refs for other in routes):
            continue
        holds = route.matcher.holds(situation.turn, situation.similarities)
        if holds is None:
            return NeedSimilarities(situation.table.examples_of(situation.turn.caller))
        if holds:
            return route
    return None


def _direct(situation: Situation, pool: Pool) -> Choice | Refusal:
    """A pool called by name. The session stays as it is, but state still finds its replica."""
    turn, recall = situation.turn, situation.recall
    with_notes = not pool.spec.takes_images and notes_will_do(turn)
    if cause := unsuited(turn, pool, with_notes=with_notes):
        return Refusal(cause, pool)
    if surely_overflows(situation, pool):
        return Refusal(Cause.TOO_LONG, pool)
    known = (recall.state_owner, recall.call_owner, recall.session)
    warm = next((last.replica for last in known if last and last.pool == pool.name), "")
    reason = Reason.DIRECT
    if not turn.has_stored_state:
        continues = turn.has_tool_results or turn.has_sealed_state
        replica = pick_replica(situation, pool, warm, draining=continues)
    else:
        if not (recall.state_owner and recall.state_owner.pool == pool.name):
            if recall.degraded and not situation.guess_when_degraded:
                return Refusal(Cause.MEMORY_LOST, pool, lock=Reason.PROVIDER_STATE_LOCK)
            reason = Reason.OWNER_ASSUMED
            if len(pool.replicas) == 1:
                warm = pool.replicas[0].id
        if not any(r.id == warm for r in pool.replicas):
            return Refusal(Cause.STATE_LOST, pool, lock=Reason.PROVIDER_STATE_LOCK)
        replica = next((r for r in untried(situation, pool) if r.id == warm), None)
    if replica is None:
        return Refusal(Cause.UNAVAILABLE, pool)
    return Choice(pool=pool, replica=replica, reason=reason, phase=phase_of(turn))
