"""Keeps new sessions off a replica that is alive, but lately has not served its calls."""

import time
from dataclasses import dataclass

from saar_router.policy.state import Replica

_FIRST_REST_SECONDS = 1
_LONGEST_REST_SECONDS = 30
_REFUSALS_TO_REST = 2


@dataclass(slots=True)
class Strikes:
    replica: Replica
    _refusals: int = 0
    _rest: float = 0.0
    _rests_until: float = 0.0

    def clear(self) -> None:
        self._refusals = self._rest = self.replica.strikes = 0
        self.replica.resting = False

    def add(self) -> None:
        self.replica.strikes += 1
        self._begin_rest()

    def add_refusal(self) -> None:
        """A 4xx is most likely the request's fault, so no run of them moves a warm session."""
        self._refusals += 1
        if self._refusals >= _REFUSALS_TO_REST:
            self.replica.strikes = self.replica.strikes or 1
            self._begin_rest()

    def end_rest_if_due(self, now: float) -> None:
        if now >= self._rests_until:
            self.replica.resting = False

    def _begin_rest(self) -> None:
        if not self.replica.resting:
            self._rest = min(_LONGEST_REST_SECONDS, max(_FIRST_REST_SECONDS, 2 * self._rest))
            self.replica.resting, self._rests_until = True, time.monotonic() + self._rest
