"""Whether something has taken effect, and why."""

from typing import NamedTuple, Self

from saar_router.resources.configuration import ConfigurationError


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

    @classmethod
    def invalid(cls, error: ConfigurationError) -> Self:
        return cls("Invalid", "; ".join(fault.detail for fault in error.findings))

    def keeping(self, generation: int | None, state: str = "") -> Verdict:
        """The verdict on an edit. `generation` is the one that stays published, if any does."""
        note = f"Generation {generation} stays in force{state}" if generation else ""
        return self.verdict._replace(message=with_note(str(self), note))


def with_note(message: str, note: str) -> str:
    """A command that the message suggests stays at its end, from where it can be pasted."""
    parts = (note, message) if "kubectl " in message else (message, note)
    return ". ".join(filter(None, parts))
