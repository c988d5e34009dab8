"""One request's retry budget, and the error that the client gets once it is spent."""

import asyncio

from saar_router.memory._ledger.trace import Attempt, Trace
from saar_router.policy._selection.candidates import is_ready
from saar_router.policy.outcome import Cause, Choice, Reason, Refusal
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool
from saar_router.protocols._faults import OF_THE_ACCOUNT, Fault
from saar_router.protocols.errors import ApiError, context_overflow
from saar_router.protocols.pool_errors import PoolError
from saar_router.server._inference.recollection import unknown_state
from saar_router.server._inference.refusals import explain, key_refused, quota_exhausted
from saar_router.upstream._calls.blame import (
    Blame,
    fault_in,
    is_the_requests_fault,
    kind_of,
    lacks_adapter,
    traced_code,
)

_BACKOFF_SECONDS = 0.05
_LONGEST_WAIT_SECONDS = 1


class Retries:
    def __init__(self, budget: int, blame: Blame, situation: Situation, trace: Trace) -> None:
        self._budget = budget
        self._blame = blame
        self._situation = situation
        self._attempts = trace.failed_attempts
        self._failure: ApiError | None = None
        self._overflow: ApiError | None = None
        self._untranslatable: ApiError | None = None
        self._wait = 0.0
        self._given_up: tuple[str, ...] = ()

    def may_call(self, choice: Choice) -> bool:
        """Calling a pool again spends the pool's budget, unless this replica has a clean record.

        Otherwise a pool that is overloaded all over would get every request several times.
        """
        pool = choice.pool
        if (
            not choice.replica.strikes
            or all(attempt.pool != pool.name for attempt in self._attempts)
            or self._blame.fleet.spend_retry(pool)
        ):
            return True
        self._give_up(pool)
        return False

    def _give_up(self, pool: Pool) -> None:
        self._situation.failed[pool.name] = {replica.id for replica in pool.replicas}
        self._given_up += (pool.name,)

    def after_untranslatable(self, choice: Choice, error: ApiError) -> None:
        """Returns when another pool may take the turn. No pool was called, so it costs nothing."""
        turn = self._situation.turn
        is_malformed = turn.api in choice.pool.spec.apis and error.code != "untranslatable"
        if choice.locked or choice.reason is Reason.DIRECT or is_malformed:
            raise error
        turn.untranslatable_for += (choice.pool.name,)
        self._untranslatable = error

    def after_cure(self, choice: Choice, error: ApiError) -> None:
        """The request has been changed to suit the pool, so sending it again is no retry."""
        self._note(choice, error)
        self._budget += 1

    def _note(self, choice: Choice, error: ApiError) -> None:
        where = choice.pool.name, choice.replica.id
        self._attempts.append(Attempt(*where, error.status, traced_code(error), kind_of(error)))

    def after_failure(self, choice: Choice, error: ApiError, *, may_retry: bool) -> None:
        """Returns when there should be another attempt; else raises the client's error."""
        pool, replica, situation = choice.pool, choice.replica, self._situation
        if self._blame.takes_resend(error):
            return
        self._note(choice, error)
        fault = fault_in(error)

        if isinstance(error, PoolError) and error.is_overflow:
            window = situation.overflowed[pool.name] = error.window or pool.context_length or 0
            tokens = error.asked_tokens or situation.turn.context_tokens
            self._overflow = context_overflow(tokens, window or max(0, tokens - 1))
            error = self._failure or self._overflow
        elif lacks_adapter(pool, error) or (
            pool.spec.adapter and error.status == 404 and not situation.turn.has_stored_state
        ):
            situation.failed.setdefault(pool.name, set()).add(replica.id)
            message = f"A replica is loading the adapter of pool {pool.name}. Retry shortly."
            error = self._failure = ApiError(503, "adapter_loading", message)
            self._wait = _LONGEST_WAIT_SECONDS
        elif fault in OF_THE_ACCOUNT:
            situation.failed.setdefault(pool.name, set()).add(replica.id)
            self._given_up += (pool.name,)
            # Another pool's passing trouble comes first, since that tells the client to retry.
            error = self._failure = self._failure or _for_client(choice, error)
        elif error.status == 404 and situation.turn.has_stored_state:
            raise unknown_state()
        elif choice.reason is Reason.FALLBACK_RETURN and is_the_requests_fault(error):
            # The session is being served where it is, and must not fail for the sake of going home.
            self._give_up(pool)
            self._failure = error
        elif fault is Fault.MISSING_REASONING:
            if choice.locked or choice.reason is Reason.DIRECT:
                raise error
            situation.turn.untranslatable_for += (pool.name,)
            self._untranslatable = error
        elif error.status == 404:
            # One replica may lack the route. Another pool would only hide a wrong endpoint.
            situation.failed.setdefault(pool.name, set()).add(replica.id)
            if not is_ready(situation, pool):
                raise error
            self._failure = error
        elif is_the_requests_fault(error):
            raise error
        else:
            situation.failed.setdefault(pool.name, set()).add(replica.id)
            self._wait = _seconds_asked(error)
            error = self._failure = _for_client(choice, error)
        if not may_retry or len(self._attempts) > self._budget:
            raise error

    async def after_refusal(self, refusal: Refusal) -> None:
        """Returns when the replicas that failed should be tried again; else raises."""
        if self._failure is None:
            as_met = {Cause.TOO_LONG: self._overflow, Cause.UNTRANSLATABLE: self._untranslatable}
            raise as_met.get(refusal.cause) or explain(refusal, self._situation)
        failed = self._situation.failed
        again = failed.keys() - self._given_up
        if (
            refusal.cause is not Cause.UNAVAILABLE
            or not again
            or self._wait > _LONGEST_WAIT_SECONDS
        ):
            raise self._failure
        await asyncio.sleep(max(self._wait, _BACKOFF_SECONDS * len(self._attempts)))
        for name in again:
            del failed[name]


def _seconds_asked(error: ApiError) -> float:
    """A Retry-After that cannot be read counts as longer than the router waits."""
    if not isinstance(error, PoolError) or error.asked_wait is None:
        return 0
    return float("inf") if error.wait_seconds is None else error.wait_seconds


def _for_client(choice: Choice, error: ApiError) -> ApiError:
    pool, fault = choice.pool.name, fault_in(error)
    if fault is Fault.KEY:
        return key_refused(pool)
    if fault is Fault.QUOTA:
        error = quota_exhausted(pool)
    if choice.locked:
        message = f"This turn is locked to pool {pool}, which failed: {error.message}"
        return ApiError(503, "owner_unavailable", message, retry_after=error.retry_after)
    return error if error.status >= 400 else ApiError(502, "pool_error", error.message)
