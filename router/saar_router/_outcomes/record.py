"""One session's record, and the rule by which a decision and a pool get the credit for it.

It is stored as JSON. A new field needs a default, and none may change its meaning.
"""

import time
from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter

import msgspec

from saar_router._outcomes.stores.contract import NO_SUMS, Change, Row, Sums

_MOST_PARTS = 64
_MOST_WRITERS = 16
_DAY_SECONDS = 86_400
claim_of = attrgetter("turns", "agent_turns", "failed_turns")


class Part(msgspec.Struct, omit_defaults=True, gc=False):
    """What one pool did for the session under one decision."""

    decision: str
    selector: str
    pool: str
    model: str
    turns: int = 0
    agent_turns: int = 0
    failed_turns: int = 0
    cost: float = 0.0
    """With that of side requests, which are no turns."""

    @property
    def place(self) -> tuple[str, str, str, str]:
        return self.decision, self.selector, self.pool, self.model


class Record(msgspec.Struct, omit_defaults=True):
    caller: str
    started: float
    parts: list[Part] = []
    score: float | None = None
    parent: str = ""
    """For a sub-agent with a session id of its own: the record that its turns are in."""
    alone: bool = False
    """A request without a session."""
    revision: int = 0
    batches: dict[str, int] = {}
    """The last batch of each recent writer, so that a repeated one counts once."""

    @classmethod
    def begun_like(cls, other: "Record") -> "Record":
        """Its revisions lie past those of any expired session with the same id."""
        return cls(other.caller, other.started, revision=int(other.started * 1000))

    @property
    def cost(self) -> float:
        return sum([part.cost for part in self.parts])

    def absorb(self, later: "Record") -> "Record":
        """Changes this record, and shares nothing with `later`."""
        self.parent = self.parent or later.parent
        self.started = min(self.started, later.started)
        for more in later.parts:
            for part in self.parts:
                if part.pool == more.pool and part.place == more.place:
                    break
            else:
                if len(self.parts) < _MOST_PARTS:
                    self.parts.append(Part(*more.place))
                part = self.parts[-1]
            part.turns += more.turns
            part.agent_turns += more.agent_turns
            part.failed_turns += more.failed_turns
            part.cost += more.cost
        return self

    def takes_batch(self, writer: str, number: int) -> bool:
        """False if it has had that batch."""
        if self.batches.get(writer, 0) >= number:
            return False
        self.batches.pop(writer, None)
        self.batches[writer] = number
        if len(self.batches) > _MOST_WRITERS:
            del self.batches[next(iter(self.batches))]
        return True


decode_record = msgspec.json.Decoder(Record).decode


def credited(parts: Iterable[Part]) -> Part | None:
    """The one that served the most of the session's own turns; among equals, the first."""
    part = max(parts, key=claim_of, default=None)
    return part if part and any(claim_of(part)) else None


def share_of(record: Record) -> tuple[Row, Sums] | None:
    """What the session adds to the report."""
    if (part := credited(record.parts)) is None:
        return None
    sums = Sums(1, record.cost, int(record.score is not None), record.score or 0)
    return Row(_day(record.started // _DAY_SECONDS), record.caller, *part.place), sums


@lru_cache(maxsize=128)
def _day(days: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(days * _DAY_SECONDS))


def change_to(record: Record, earlier_share: tuple[Row, Sums] | None) -> Change:
    """Stores the record, and replaces its earlier share of the report."""
    record.revision += 1
    sums = dict(filter(None, [share_of(record)]))
    if earlier_share:
        row, earlier = earlier_share
        sums[row] = sums.get(row, NO_SUMS).plus(earlier, -1)
    return Change(msgspec.json.encode(record), list(sums.items()))
