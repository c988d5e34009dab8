"""Whether something has taken effect, and why."""

from typing import NamedTuple


class Verdict(NamedTuple):
    holds: bool
    reason: str
    message: str


PENDING = Verdict(
    False, "Pending", "A router has yet to load this generation; if that lasts, see its log"
)
NOT_APPLIED = Verdict(
    False, "WorkloadNotApplied", "The operator could not apply this pool, and keeps trying"
)


class Fault(Exception):
    """Why an object, or a part of it, cannot take effect."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.verdict = Verdict(False, reason, message)
