"""A row of spend, a question about the rows, and what every store of them offers."""

from collections.abc import Iterable
from datetime import date
from operator import add
from typing import NamedTuple, Protocol


class Key(NamedTuple):
    day: str
    """In UTC, as YYYY-MM-DD."""
    caller: str
    user: str
    pool: str
    decision: str


class Amounts(NamedTuple):
    """Redis holds them in this order, so new ones go at the end. Costs are in billionths."""

    calls: int = 0
    cost: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    cache_creation_tokens: int = 0
    completion_tokens: int = 0
    estimated_calls: int = 0
    estimated_cost: int = 0

    def plus(self, other: Iterable[int]) -> "Amounts":
        return Amounts(*map(add, self, other))


class Question(NamedTuple):
    by: tuple[str, ...]
    """Fields of `Key`."""
    first: date
    last: date
    """Included."""
    caller: str | None = None
    """None is everyone."""


Sums = dict[tuple[str, ...], Amounts]
"""By the values of the question's `by`."""

MAX_SUMS = 250_000
"""A store may stop once it has more than these."""


class SpendUnavailable(Exception):
    pass


class Store(Protocol):
    lasting: bool

    def add(self, key: Key, amounts: Amounts) -> None:
        """Never waits."""

    async def flush(self) -> None:
        """May raise DatabaseUnavailable or MemoryUnavailable, as `sums` may."""

    async def sums(self, question: Question) -> Sums: ...
