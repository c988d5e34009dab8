"""Whose fault a failed call is, and what it counts for against the replica."""

from saar_router.policy.state import Pool, Replica
from saar_router.protocols.errors import CONTEXT_OVERFLOW, ApiError
from saar_router.protocols.pool_errors import PoolError
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._http.connections import StaleConnection
from saar_router.upstream._http.response import ConnectionFault


class Blame:
    """Serves the calls of one request."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self._has_resent = False
        self._ejecting: tuple[tuple[str, str], ...] = ()

    def note(self, pool: Pool, replica: Replica, error: ApiError) -> None:
        if isinstance(error.__cause__, StaleConnection) and not self._has_resent:
            return
        if is_the_requests_fault(error):
            self.fleet.refused(pool, replica, lacks_model=error.status == 404)
            return
        # An overloaded replica is alive, and one that fails a request twice may serve all others.
        place = pool.name, replica.id
        ejects = error.status not in (429, 529) and place not in self._ejecting
        if ejects:
            self._ejecting += (place,)
        cause = f"{error.status} {traced_code(error)}"
        if isinstance(error.__cause__, ConnectionFault):
            cause += f": {error.__cause__}"
        self.fleet.failed(pool, replica, cause, ejects=ejects)

    def takes_resend(self, error: ApiError) -> bool:
        """True once: a kept connection that closed just as it was used is nobody's fault."""
        if self._has_resent or not isinstance(error.__cause__, StaleConnection):
            return False
        self._has_resent = True
        return True


def traced_code(error: ApiError) -> str:
    """A pool's own code could quote the prompt, so only the router's codes are kept."""
    if not isinstance(error, PoolError):
        return error.code
    return CONTEXT_OVERFLOW if error.is_overflow else "pool_error"


def is_the_requests_fault(error: ApiError) -> bool:
    if isinstance(error, PoolError) and error.is_overflow:
        return True
    return 400 <= error.status < 500 and error.status not in (408, 429) and not refuses_key(error)


def refuses_key(error: ApiError) -> bool:
    return isinstance(error, PoolError) and error.refuses_key
