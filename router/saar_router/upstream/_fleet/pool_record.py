"""What a pool's recent calls say of the pool as a whole."""

import math
from dataclasses import dataclass

from saar_router.policy.state import Replica

_SPARE_RETRIES = 10
_RETRIES_PER_CALL = 0.2
_CALM_SECONDS = 10
_AVERAGED_CALLS = 4


@dataclass(slots=True)
class PoolRecord:
    failed_at: float = -math.inf
    retries: float = _SPARE_RETRIES
    """What is left of the budget for calling a pool again that is failing all over."""
    _calls: int = 0

    def note_call(self) -> None:
        self._calls += 1
        self.retries = min(_SPARE_RETRIES, self.retries + _RETRIES_PER_CALL)

    def spend_retry(self) -> bool:
        if self.retries < 1:
            return False
        self.retries -= 1
        return True

    def refresh(self, replicas: list[Replica], now: float) -> None:
        if now - self.failed_at > _CALM_SECONDS:
            self.retries = _SPARE_RETRIES
        # Time is counted in calls, so that the mean suits replies of a second and of minutes.
        at_once = max(1, len(replicas), sum(replica.load for replica in replicas))
        weight = 1 - math.exp(-self._calls / (_AVERAGED_CALLS * at_once))
        self._calls = 0
        for replica in replicas:
            replica.usual_load += weight * (replica.load - replica.usual_load)
