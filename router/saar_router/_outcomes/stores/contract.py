"""What the stores in a database, in Redis and in one process have in common."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from enum import Enum, auto
from typing import NamedTuple, Protocol

KEPT_DAYS = 90
"""How long Learned's lessons last, a session's record in a database, and sums outside one."""
KEPT_SECONDS = KEPT_DAYS * 86_400
_BRIEF_SECONDS = 3600
BRIEF_DAYS = 7
"""In a database."""


class Life(Enum):
    """How long a record is kept after an edit."""

    BRIEF = auto()
    """For a request without a session. There may be millions a day, and hardly any is rated."""
    SESSION = auto()
    """Outside a database, as long as the session's memory."""
    LESSON = auto()


def lifetimes(ttl_seconds: float) -> dict[Life, float]:
    """In seconds, outside a database."""
    brief = min(ttl_seconds, _BRIEF_SECONDS)
    return {Life.BRIEF: brief, Life.SESSION: ttl_seconds, Life.LESSON: KEPT_SECONDS}


class Row(NamedTuple):
    day: str
    """When the sessions began, in UTC."""
    caller: str
    decision: str
    selector: str
    pool: str
    model: str


class Sums(NamedTuple):
    sessions: float = 0
    cost: float = 0
    rated: float = 0
    successes: float = 0

    def plus(self, other: "Sums", times: int = 1) -> "Sums":
        return Sums(
            self.sessions + times * other.sessions,
            self.cost + times * other.cost,
            self.rated + times * other.rated,
            self.successes + times * other.successes,
        )


NO_SUMS = Sums()


class Change(NamedTuple):
    record: bytes
    sums: Sequence[tuple[Row, Sums]] = ()
    """What to add, in one step with storing the record."""


Edit = Callable[[str, bytes], Change | None]
"""Gets a key and its record, which is empty if there is none. None leaves it as it is."""


class Store(Protocol):
    """Any method may raise MemoryUnavailable or DatabaseUnavailable, even after taking effect."""

    async def read(self, keys: Sequence[str]) -> Mapping[str, bytes]:
        """The records that were found."""

    async def edit(self, keys: Sequence[str], edit: Edit, life: Life = Life.SESSION) -> None:
        """No other edit comes between a record's reading and its writing.

        `edit` may run in another thread, and more than once for a key; its last answer counts.
        """

    async def sums(self, first: date, last: date) -> Iterable[tuple[Row, Sums]]:
        """A row may come in several pieces."""

    async def close(self) -> None: ...
