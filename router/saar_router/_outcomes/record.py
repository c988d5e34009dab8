"""One session's record, and the rule by which a decision and a pool get the credit for it.

It is stored as JSON. A new field needs a default, and none may change its meaning.
"""

import time
from collections.abc import Iterable

import msgspec

from saar_router._outcomes.stores.contract import Change, Row, Sums

_MOST_PARTS = 64
_MOST_WRITERS = 16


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

    @property
    def claim(self) -> tuple[int, int, int]:
        return self.turns, self.agent_turns, self.failed_turns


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
        return sum(part.cost for part in self.parts)

    def absorb(self, later: "Record") -> "Record":
        """Changes this record, and shares nothing with `later`."""
        self.parent = self.parent or later.parent
        self.started = min(self.started, later.started)
        for more in later.parts:
            part = next((each for each in self.parts if each.place == more.place), None)
            if part is None:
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
    part = max(parts, key=lambda each: each.claim, default=None)
    return part if part and any(part.claim) else None


def share_of(record: Record) -> tuple[Row, Sums] | None:
    """What the session adds to the report."""
    if (part := credited(record.parts)) is None:
        return None
    day = time.strftime("%Y-%m-%d", time.gmtime(record.started))
    sums = Sums(1, record.cost, int(record.score is not None), record.score or 0)
    return Row(day, record.caller, *part.place), sums


def change_to(record: Record, earlier_share: tuple[Row, Sums] | None) -> Change:
    """Stores the record, and replaces its earlier share of the report."""
    record.revision += 1
    sums = dict(filter(None, [share_of(record)]))
    if earlier_share:
        row, earlier = earlier_share
        sums[row] = sums.get(row, Sums()).plus(earlier, -1)
    return Change(msgspec.json.encode(record), list(sums.items()))
