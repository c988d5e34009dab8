"""Which pools a decided turn counts toward."""

from saar_router.policy._selection.candidates import fits, unsuited
from saar_router.policy.outcome import Cause, Choice, Refusal
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool


def pools_wanted(situation: Situation, outcome: Choice | Refusal) -> set[str]:
    """The pool that it goes to or waits for, and any that it only does without.

    An adapter counts toward its base.
    """
    if isinstance(outcome, Refusal):
        return {outcome.pool.host} if outcome.pool and outcome.cause is Cause.UNAVAILABLE else set()
    names = (outcome.missed, outcome.session.home if outcome.session else "")
    others = filter(None, map(situation.table.pools.get, names))
    return {outcome.pool.host, *(pool.host for pool in others if _would_go_to(situation, pool))}


def _would_go_to(situation: Situation, pool: Pool) -> bool:
    turn, spent = situation.turn, situation.spent
    if turn.side_request or pool.spec.cordoned or (spent and pool.name not in spent.downgrade_to):
        return False
    return not unsuited(turn, pool) and fits(situation, pool)
