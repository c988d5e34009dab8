"""Whether a replica is fit to take turns, from its calls and its probes."""

import logging
import time
from dataclasses import dataclass, field

from saar_router.policy.state import Replica
from saar_router.upstream._fleet.rest import Rest
from saar_router.upstream._fleet.shelf import Shelf
from saar_router.upstream._fleet.strikes import Strikes
from saar_router.upstream._fleet.trouble import Troubles

FAILURES_TO_EJECT = 3
FIRST_EJECTION_SECONDS = 2
LONGEST_EJECTION_SECONDS = 30

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Health:
    pool: str
    replica: Replica
    listed_ready: bool = True
    """What Kubernetes says of the pod."""
    reported_window: int | None = None
    probe_at: float = 0.0
    probe_was_down: bool = False
    _failures: int = 0
    _ejected_for: float = 0.0
    _was_ready: bool = False
    shelf: Shelf = field(default_factory=Shelf)
    troubles: Troubles = field(default_factory=Troubles)
    strikes: Strikes = field(init=False)
    rest: Rest = field(init=False)

    def __post_init__(self) -> None:
        self.strikes = Strikes(self.replica)
        self.rest = Rest(self.pool, self.replica)

    def list_as(self, *, ready: bool, draining: bool) -> None:
        self.listed_ready, self.replica.draining = ready, draining
        self.troubles.list_as(ready=ready)
        self._was_ready |= ready
        self.replica.starting = not self._was_ready
        self._publish()

    def call_succeeded(self) -> None:
        self._ejected_for = 0
        self.strikes.clear()
        self.troubles.call_served()
        if self._failures:
            self._restore(failures=0)

    def call_failed(self, cause: str) -> None:
        self._failures += 1
        if self._failures >= FAILURES_TO_EJECT and self.replica.healthy:
            # A replica may answer probes while its calls fail, so each return takes longer.
            longer = max(FIRST_EJECTION_SECONDS, 2 * self._ejected_for)
            self._ejected_for = min(LONGEST_EJECTION_SECONDS, longer)
            self.probe_at = time.monotonic() + self._ejected_for
            self._eject(f"{self._failures} failed calls ({cause})")

    def probe_succeeded(self) -> None:
        self.troubles.probe_answered()
        if self._failures >= FAILURES_TO_EJECT:
            # On probation: the next failed call ejects it again.
            self._restore(failures=FAILURES_TO_EJECT - 1)
            self.replica.resting = False

    def probe_failed(self, cause: str) -> None:
        self._failures = max(self._failures, FAILURES_TO_EJECT)
        self._eject(f"its probe failed ({cause})")

    def _eject(self, cause: str) -> None:
        if self.replica.healthy:
            log.warning("Ejected %s of pool %s: %s", self.replica.url, self.pool, cause)
        self._publish()

    def _restore(self, failures: int) -> None:
        if self._failures >= FAILURES_TO_EJECT:
            log.info("%s of pool %s is back", self.replica.url, self.pool)
        self._failures = failures
        self._publish()

    def _publish(self) -> None:
        self.replica.healthy = self.listed_ready and self._failures < FAILURES_TO_EJECT
