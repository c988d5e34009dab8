"""What is wrong with a replica and since when, for people. Routing does not read it."""

import time

import msgspec

REMEMBERED_SECONDS = 600
"""How long failed calls are still reported while no later call shows otherwise."""
NOT_READY = "not_ready"
UNREACHABLE = "pool_unreachable"


class Trouble(msgspec.Struct, frozen=True, gc=False):
    """Routers tell each other of it as it stands here, so a new field needs a default."""

    kind: str
    """A `Fault`, the router's own code for a call that got no usable answer, or `not_ready`."""
    since: float
    """By the wall clock, as is `latest`."""
    latest: float
    status: int = 0
    """What the replica answered, if it did."""
    detail: str = ""
    """The system's words, which may name an address. Never the pool's, which may quote a key."""


class Troubles:
    """One replica's."""

    __slots__ = ("_failure", "_is_of_probe", "_unready", "served_at")

    def __init__(self) -> None:
        self.served_at = 0.0
        self._failure: Trouble | None = None
        self._unready: Trouble | None = None
        self._is_of_probe = False

    def current(self) -> Trouble | None:
        return self._unready or self._fresh_failure()

    def list_as(self, *, ready: bool) -> None:
        now = time.time()
        self._unready = None if ready else self._unready or Trouble(NOT_READY, now, now)

    def failed(self, kind: str, status: int, detail: str, *, is_probe: bool = False) -> None:
        now, before = time.time(), self._fresh_failure()
        self._failure = Trouble(kind, before.since if before else now, now, status, detail)
        self._is_of_probe = is_probe

    def call_served(self) -> None:
        self.served_at, self._failure = time.time(), None

    def probe_answered(self) -> None:
        """That does not show that calls which were refused would now be served."""
        if self._failure and (self._is_of_probe or self._failure.kind == UNREACHABLE):
            self.forget()

    def forget(self) -> None:
        self._failure = None

    def _fresh_failure(self) -> Trouble | None:
        failure = self._failure
        return failure if failure and time.time() - failure.latest < REMEMBERED_SECONDS else None
