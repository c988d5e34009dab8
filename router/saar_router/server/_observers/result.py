"""The one event at a turn's end, whatever ended it, and how it reaches those who observe it."""

import logging
from collections.abc import Callable, Sequence

import msgspec

from saar_router.memory._ledger.trace import Trace
from saar_router.policy._settling.settle import Settlement
from saar_router.policy.outcome import Choice
from saar_router.policy.situation import Situation
from saar_router.protocols.passage import Passage
from saar_router.protocols.requests import Request

log = logging.getLogger(__name__)


class Answer(msgspec.Struct):
    """The reply that a pool began, whether or not it ended well."""

    choice: Choice
    passage: Passage
    settlement: Settlement


class PoolCall(msgspec.Struct):
    """One attempt. Its times count from the turn's beginning."""

    choice: Choice
    api: str
    began_ms: float
    ended_ms: float | None = None
    """None for the one that the turn ended with."""
    error: str | None = None


class TurnResult(msgspec.Struct):
    trace: Trace
    encoded_trace: bytes
    request: Request
    """It may have let go of its body."""
    situation: Situation
    answer: Answer | None
    calls: Sequence[PoolCall] = ()


Observer = Callable[[TurnResult], None]
"""It runs before the reply's last bytes leave, so it never waits: slow work goes in a batch."""


def publish(observers: Sequence[Observer], result: TurnResult) -> None:
    for observe in observers:
        try:
            observe(result)
        except Exception:
            log.exception("An observer failed. The turn and the other observers go on")
