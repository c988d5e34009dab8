"""Whose fault a failed call is, and what it counts for against the replica."""

from saar_router.policy.state import Pool, Replica
from saar_router.protocols._amendments import Amendment, amendment_for, betas_after
from saar_router.protocols._faults import OF_THE_REQUEST, Fault, fault_of_status
from saar_router.protocols.errors import CONTEXT_OVERFLOW, ApiError
from saar_router.protocols.pool_errors import PoolError
from saar_router.resources.pool import Api
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._http.connections import StaleConnection
from saar_router.upstream._http.response import ConnectionFault

_MOST_TRIALS = 8


class Blame:
    """Serves the calls of one request."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self._has_resent = False
        self._ejecting: tuple[tuple[str, str], ...] = ()
        self.trials: dict[str, tuple[Amendment, ...]] = {}
        """What each pool's refusals have asked for. It is remembered only if it helps."""
        self._is_amended = False
        self.betas: dict[str, str] = {}
        """The client's anthropic-beta, less what each pool refused. It holds for this request."""

    def learn(self, pool: Pool, api: Api, error: PoolError, betas: str) -> None:
        """From a refusal that names its own cure."""
        if pool.name not in self.betas and (left := betas_after(error.message, betas)) != betas:
            self.betas[pool.name], self._is_amended = left, True
            return
        amendment = amendment_for(error.message) if error.fault is Fault.REQUEST else None
        if amendment is None or (amendment.new_name and api is not Api.CHAT):
            return
        tried = self.trials.get(pool.name, ())
        if amendment not in tried and len(tried) < _MOST_TRIALS:
            self.trials[pool.name], self._is_amended = (*tried, amendment), True

    def note(self, pool: Pool, replica: Replica, error: ApiError) -> None:
        if isinstance(error.__cause__, StaleConnection) and not self._has_resent:
            return
        fault = fault_in(error)
        if self._is_amended or fault is Fault.STALE_REASONING:
            return
        if fault in OF_THE_REQUEST or lacks_adapter(pool, error):
            lacks_model = error.status == 404 or fault is Fault.MODEL
            self.fleet.refused(pool, replica, lacks_model=lacks_model)
            return
        # One that refuses is alive, and one that fails a request twice may serve all others.
        place = pool.name, replica.id
        ejects = fault is Fault.REPLICA and place not in self._ejecting
        if ejects:
            self._ejecting += (place,)
        cause = f"{error.status} {traced_code(error)}"
        if isinstance(error.__cause__, ConnectionFault):
            cause += f": {error.__cause__}"
        self.fleet.failed(pool, replica, cause, ejects=ejects)
        if host := self.fleet.health.get((pool.host, replica.id)):
            host.troubles.failed(*described(error))
        if isinstance(error, PoolError) and (health := self.fleet.health.get(place)):
            health.rest.begin(fault, error.status, error.wait_seconds)

    def takes_resend(self, error: ApiError) -> bool:
        """Whether the call is made again at no cost to the retries.

        That is so after an amendment, and once for a kept connection that closed as it was used.
        """
        if self._is_amended:
            self._is_amended = False
            return True
        if self._has_resent or not isinstance(error.__cause__, StaleConnection):
            return False
        self._has_resent = True
        return True


_TRACED_CODES = {
    Fault.OVERFLOW: CONTEXT_OVERFLOW,
    Fault.STALE_REASONING: "stale_reasoning",
    Fault.MISSING_REASONING: "missing_reasoning",
    Fault.QUOTA: "pool_quota_exhausted",
    Fault.MODEL: "pool_model_unknown",
}


def traced_code(error: ApiError) -> str:
    """A pool's own code could quote the prompt, so only the router's codes are kept."""
    if not isinstance(error, PoolError):
        return error.code
    return _TRACED_CODES.get(error.fault, "pool_error")


def kind_of(error: ApiError) -> str:
    return error.fault if isinstance(error, PoolError) else error.code


def described(error: ApiError) -> tuple[str, int, str]:
    """Its kind, the status that the replica itself gave, and what the connection said."""
    status = error.status if isinstance(error, PoolError) else 0
    detail = str(error.__cause__) if isinstance(error.__cause__, ConnectionFault) else ""
    return kind_of(error), status, detail


def fault_in(error: ApiError) -> Fault:
    return error.fault if isinstance(error, PoolError) else fault_of_status(error.status)


def is_the_requests_fault(error: ApiError) -> bool:
    return fault_in(error) in OF_THE_REQUEST


def lacks_adapter(pool: Pool, error: ApiError) -> bool:
    """Unlike an unknown model, that passes: the router loads it again."""
    return pool.spec.adapter is not None and fault_in(error) is Fault.MODEL


def refuses_key(error: ApiError) -> bool:
    return fault_in(error) is Fault.KEY
