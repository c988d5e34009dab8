"""The contract of the ledger: traces and counters, which are written in batches behind requests."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

INDEX_LENGTH = 1000
"""The most traces that a reader asks for at a time. An index lists every trace that is kept."""

PRESENCE_SECONDS = 3600
"""A roster keeps a member for at least this long."""


class RosterLimits(NamedTuple):
    seconds: float
    members: int
    """For each roster. Those seen longest ago give way."""


USUAL_ROSTERS = RosterLimits(seconds=86_400, members=100_000)


class StoredTrace(NamedTuple):
    id: str
    """Ids sort by time."""
    data: bytes
    indexes: tuple[str, ...]
    """The lists that it appears in."""


@dataclass(slots=True)
class Batch:
    traces: list[StoredTrace] = field(default_factory=list)
    counts: defaultdict[str, defaultdict[str, float]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(float))
    )
    """Amounts to add, by table and field."""
    fade_above: dict[str, float] = field(default_factory=dict)
    """After adding, each of these tables is halved until its sum is within the bound.

    A field that falls below 0.01 is dropped.
    """
    seen: defaultdict[str, dict[str, bool]] = field(default_factory=lambda: defaultdict(dict))
    """By roster, the members seen just now (True) and those that left (False)."""

    def __bool__(self) -> bool:
        return bool(self.traces or self.counts or self.seen)


class Ledger(Protocol):
    """Names are ASCII. What it holds has one of three lifetimes.

    Traces and most tables expire a fixed time after their last write. Rosters have limits of
    their own. The tables that `lasting.lasts` names never expire.

    Any method may raise MemoryUnavailable.
    """

    async def append(self, batch: Batch) -> None:
        """If this raises, nothing of the batch was taken: it can be extended and offered again."""

    async def trace(self, trace_id: str) -> bytes | None: ...

    async def traces(
        self, index: str, *, after: str | None, limit: int, newest_first: bool
    ) -> list[bytes]:
        """Up to `limit` traces that have not expired, continuing past the id `after`."""

    async def counts(self, table: str) -> dict[str, float]: ...

    async def headcount(self, roster: str, within_seconds: float) -> int:
        """How many members were seen that recently."""

    async def close(self) -> None: ...
