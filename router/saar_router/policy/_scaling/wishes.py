"""Which pools a decided turn counts toward."""

from saar_router.policy._selection.candidates import fits, unsuited
from saar_router.policy.outcome import Cause, Choice, Refusal
from saar_router.policy.situation import Situation


def pools_wanted(situation: Situation, outcome: Choice | Refusal) -> set[str]:
    """The pool that it goes to or waits for, and any that it only does without.

    An adapter counts toward its base.
    """
    if isinstance(outcome, Refusal):
        return {outcome.pool.host} if outcome.pool and outcome.cause is Cause.UNAVAILABLE else set()
    turn, wanted = situation.turn, {outcome.pool.host}
    if turn.side_request:
        return wanted
    for name in (outcome.missed, outcome.session.home if outcome.session else ""):
        pool = situation.table.pools.get(name)
        if pool and not pool.spec.cordoned and not unsuited(turn, pool) and fits(situation, pool):
            wanted.add(pool.host)
    return wanted
