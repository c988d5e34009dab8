"""What a routed turn reserves, as its decision takes shape."""

from saar_router.memory._accounts.contract import Ask
from saar_router.policy._budgets.forecast import Size
from saar_router.policy._budgets.rules import has_grace, may_spend
from saar_router.policy.outcome import Choice, NeedVerdict, Refusal
from saar_router.policy.situation import Situation
from saar_router.protocols.requests import Request
from saar_router.server._limits.reservation import Reservation

_JUDGES_CALL = Size(prompt_tokens=4096, max_output_tokens=256)


async def reserve_for(
    reservation: Reservation,
    request: Request,
    situation: Situation,
    outcome: Choice | Refusal | NeedVerdict,
) -> bool:
    """True when the budget turns out to be spent, so that the turn must be decided again."""
    turn, session = situation.turn, situation.recall.session
    stored = session.context_tokens if session and turn.has_stored_state else 0
    size = Size(turn.context_tokens + stored, turn.max_output_tokens, request._choices())
    if isinstance(outcome, NeedVerdict):
        # The pool is not known yet, and reserving for the dearest saves asking Redis twice.
        route = outcome.route
        amount = max((reservation.expected(ref.pool, size) for ref in route.refs), default=0)
        if route.selector.judge and (judge := situation.table.pools.get(route.selector.judge.pool)):
            amount += reservation.expected(judge, _JUDGES_CALL)
        beyond: int | None = reservation.grace if turn.has_tool_results else 0
    elif outcome.pool and may_spend(outcome):
        amount = reservation.expected(outcome.pool, size)
        beyond = reservation.grace if has_grace(situation, outcome) else 0
        beyond = None if reservation.is_left(outcome.pool) else beyond
    else:
        return False
    may_move = reservation.may_move_down and outcome.route is not None
    await reservation.reserve(Ask(amount, beyond, may_move), turn.context_tokens)
    is_news, situation.spent = reservation.spent != situation.spent, reservation.spent
    return is_news
