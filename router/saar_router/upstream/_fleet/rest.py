"""Keeps free turns off an endpoint that is alive, but has said that it will not serve for now."""

import logging
import time
from dataclasses import dataclass

from saar_router.policy.state import Replica
from saar_router.protocols._faults import OF_THE_ACCOUNT, Fault

_FIRST_SECONDS = 15
_LONGEST_SECONDS = 300
"""A refused call costs little, so even a pool that asks for a day is tried again this soon."""
_REMEMBERED_SECONDS = 600
"""How long the account's fault is still reported after its rest, while no call shows otherwise."""

_EXPLANATIONS = {
    Fault.KEY: "it refuses the router's key; fix external.apiKey",
    Fault.QUOTA: "its account has no credit or quota left; see the provider's billing",
    Fault.MODEL: "it does not know the pool's model; fix model, or the account's access to it",
    Fault.RATE_LIMIT: "its rate limit is reached",
    Fault.OVERLOAD: "it is overloaded",
}

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Rest:
    pool: str
    replica: Replica
    _seconds: float = 0.0
    _until: float = 0.0

    def begin(self, fault: Fault, status: int, asked_seconds: float | None) -> None:
        """The pool's own words are not logged: they may quote the key."""
        replica = self.replica
        if fault in OF_THE_ACCOUNT and not asked_seconds:
            if replica.paused and replica.pause_cause == fault:
                return  # This call was under way when the rest began.
            asked_seconds = self._seconds = min(
                _LONGEST_SECONDS, 2 * self._seconds or _FIRST_SECONDS
            )
        if not asked_seconds or fault not in _EXPLANATIONS:
            return
        seconds = min(_LONGEST_SECONDS, asked_seconds)
        if replica.pause_cause != fault:
            level = logging.ERROR if fault in OF_THE_ACCOUNT else logging.INFO
            message = "Resting %s of pool %s for %.3g s after a %d: %s"
            log.log(level, message, replica.url, self.pool, seconds, status, _EXPLANATIONS[fault])
        self._until = max(self._until, time.monotonic() + seconds)
        replica.paused, replica.pause_cause = True, fault.value

    def end(self) -> None:
        if self.replica.pause_cause in OF_THE_ACCOUNT:
            log.info("%s of pool %s rests no longer", self.replica.url, self.pool)
        self._seconds = self._until = 0
        self.replica.paused, self.replica.pause_cause = False, ""

    def end_if_due(self, now: float) -> None:
        if self.replica.pause_cause and now >= self._until:
            self.replica.paused = False
            is_passing = self.replica.pause_cause not in OF_THE_ACCOUNT
            if is_passing or now >= self._until + _REMEMBERED_SECONDS:
                self.end()
