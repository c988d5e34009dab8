"""Adds each turn to its session's record, for the day when the session is rated."""

import time

from saar_router._outcomes.outcomes import Outcomes
from saar_router._outcomes.record import Part, Record
from saar_router.protocols.identity import FAMILY_LENGTH, family_of
from saar_router.server._observers.result import TurnResult


def observe_outcome(outcomes: Outcomes, result: TurnResult) -> None:
    trace, choice = result.trace, result.answer.choice if result.answer else None
    if not (choice or trace.failed_attempts) or not trace.is_turn:
        return
    turn, table = result.situation.turn, result.situation.table
    if (pool := choice.pool if choice else table.pools.get(trace.pool)) is None:
        return
    # A locked turn finishes the work of the decision that began it.
    decision = choice.session.decision if choice and choice.session else trace.decision
    route = table.routes.get(decision)
    selector = route.selector.type.value if route else ""
    part = Part(decision, selector, pool.name, pool.spec.model, cost=trace.cost)
    if not turn.side_request:
        part.failed_turns = int(choice is None)
        part.agent_turns = int(bool(choice) and turn.subagent)
        part.turns = int(bool(choice) and not turn.subagent)
    # A request without a session counts as a session of one turn.
    session, now = trace.id[-FAMILY_LENGTH:], round(time.time(), 3)
    outcomes.writer.add(session, Record(turn.caller, now, [part], alone=not turn.family))
    if turn.subagent and trace.session_id:
        own = family_of(turn.caller, trace.session_id)
        if own != session:
            outcomes.writer.add(own, Record(turn.caller, now, parent=session))
