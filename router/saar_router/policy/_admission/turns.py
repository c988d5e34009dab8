"""A choice becomes a ticket for its pool's queue, and the answer completes the choice."""

import dataclasses

from msgspec.structs import replace

from saar_router.policy._admission.ticket import Ticket
from saar_router.policy._selection.candidates import can_serve, unsuited
from saar_router.policy.outcome import Cause, Choice, Reason, Refusal
from saar_router.policy.situation import Situation
from saar_router.policy.state import Replica


def awaits_replica(situation: Situation, refusal: Refusal) -> bool:
    """Whether the turn was refused only because a pool with a queue has no replica yet."""
    pool = refusal.pool
    return (
        refusal.cause is Cause.UNAVAILABLE
        and pool is not None
        and bool(pool.spec.autoscaling or (pool.spec.queue and pool.spec.queue.max_wait_seconds))
        and not situation.failed
        and not pool.load_failed
        and all(replica.draining and not refusal.lock for replica in pool.replicas)
    )


def ticket_for(
    situation: Situation, outcome: Choice | Refusal, earlier: Ticket | None, now: float
) -> Ticket:
    """`earlier` is the same request's last ticket for this pool."""
    turn, recall = situation.turn, situation.recall
    assert outcome.pool
    pool = outcome.pool.name
    known = (recall.call_owner, recall.session)
    ticket = Ticket(
        session=turn.session_key,
        pool=outcome.pool,
        caller=turn.caller,
        priority=turn.priority,
        estimate=max(1, turn.context_tokens),
        warm=next((last.replica for last in known if last and last.pool == pool), ""),
        avoid=situation.failed.get(pool, ()),
        draw=turn.draw,
        aside=turn.side_request is not None,
        again=earlier is not None,
        arrived=earlier.arrived if earlier else now,
        since=earlier.since if earlier else now,
    )
    if ticket.session and outcome.pool.spec.adapter:
        ticket.session += f"/{pool}"  # What the base has cached is of no use to an adapter.
    if isinstance(outcome, Choice):
        ticket.locked = outcome.locked or outcome.replica.draining
        ticket.patience = _patience(situation, outcome)
        if turn.has_stored_state:
            ticket.warm, ticket.pinned = outcome.replica.id, True
            ticket.stored_tokens = recall.session.context_tokens if recall.session else 0
    return ticket


def _patience(situation: Situation, choice: Choice) -> float | None:
    """How long a free turn waits before it goes to a fallback. None when it has none to go to."""
    route, name = choice.route, choice.pool.name
    if route is None or choice.locked or name in situation.full:
        return None
    seconds = next((r.spec.overflow_after_seconds for r in route.refs if r.name == name), None)
    if seconds is None:
        # A turn that has left one line goes back to its place, rather than join another.
        return 0 if situation.full else None
    others = [ref for ref in route.refs if ref.name != name]
    open_to_it = [
        ref
        for ref in others
        if not unsuited(situation.turn, ref.pool) and can_serve(situation, ref.pool)
    ]
    # A session that is served elsewhere comes home to room, not to a line.
    session = situation.recall.session
    if session and choice.reason is Reason.FALLBACK_RETURN:
        return 0 if any(ref.name == session.pool for ref in open_to_it) else None
    return seconds if any(ref.spec.fallback for ref in open_to_it) else None


def placed_on(situation: Situation, choice: Choice, replica: Replica) -> Choice:
    if replica is choice.replica:
        return choice
    session, before = choice.session, situation.recall.session
    if session and not choice.beside_session and session.pool == choice.pool.name:
        stays = before and (before.pool, before.replica) == (session.pool, replica.id)
        cached_share = before.cached_share if before and stays else None
        session = replace(session, replica=replica.id, cached_share=cached_share)
    return dataclasses.replace(choice, replica=replica, session=session)
