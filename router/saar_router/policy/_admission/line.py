"""The calls that wait for one pool, in an order that is fair among callers."""

import heapq
from bisect import insort
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from saar_router.policy._admission.priority import MOST_OVERTAKES
from saar_router.policy._admission.ticket import Ticket

_place = attrgetter("since")


class Line:
    """Higher priorities go first. Within one, callers take turns, each with its oldest call."""

    def __init__(self) -> None:
        self._by_caller: dict[str, list[Ticket]] = {}
        self._by_session: dict[str, list[Ticket]] = {}
        self._served: dict[str, int] = {}
        self._length = 0
        self._overtakes = 0
        """The calls in a row that were served while one of a lower priority waited."""

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Ticket]:
        """In the order of service. The line must not change meanwhile."""
        ranked = (self._ranked(caller) for caller in self._by_caller)
        return (entry[-1] for entry in heapq.merge(*ranked, key=lambda entry: entry[:-1]))

    def in_order(self, overdue_before: float) -> Iterator[Ticket]:
        """The same, but with the oldest call that priority has held back first, once it is due."""
        due = self._held_back() if self._overtakes else None
        if due and (self._overtakes >= MOST_OVERTAKES or due.since < overdue_before):
            return chain([due], (ticket for ticket in self if ticket is not due))
        return iter(self)

    def _held_back(self) -> Ticket | None:
        top = self.top_priority
        return min((t for t in self._heads if t.priority < top), key=_place, default=None)

    @property
    def _heads(self) -> Iterator[Ticket]:
        return (tickets[0] for tickets in self._by_caller.values())

    @property
    def top_priority(self) -> int:
        return max((ticket.priority for ticket in self._heads), default=0)

    def _ranked(self, caller: str) -> Iterator[tuple[int, int, float, Ticket]]:
        for turn, ticket in enumerate(self._by_caller[caller], self._served[caller]):
            yield -ticket.priority, turn, ticket.since, ticket

    @property
    def oldest_since(self) -> float | None:
        return min(map(_place, self._heads)) if self._length else None

    @property
    def tickets(self) -> list[Ticket]:
        return [ticket for tickets in self._by_caller.values() for ticket in tickets]

    def of_session(self, session: str) -> list[Ticket]:
        return list(self._by_session.get(session, ()))

    def add(self, ticket: Ticket) -> None:
        if ticket.caller not in self._served:
            # Level with the others: time spent away earns no credit.
            self._served[ticket.caller] = min(self._served.values(), default=0)
        insort(self._by_caller.setdefault(ticket.caller, []), ticket, key=_place)
        if ticket.session:
            self._by_session.setdefault(ticket.session, []).append(ticket)
        self._length += 1

    def remove(self, ticket: Ticket, *, served: bool) -> None:
        if served:
            self._count_overtake(ticket)
        self._length -= 1
        self._served[ticket.caller] += served
        if _remove(self._by_caller, ticket.caller, ticket):
            del self._served[ticket.caller]
        if ticket.session:
            _remove(self._by_session, ticket.session, ticket)

    def _count_overtake(self, served: Ticket) -> None:
        held_back = self._held_back()
        self._overtakes = 0 if held_back in (None, served) else self._overtakes + 1

    def one_too_many(self, newcomer: Ticket) -> Ticket:
        """The newcomer, or else the newest call of a caller that holds more of the line."""
        longest = max(self._by_caller.values(), key=len)
        return longest[-1] if len(longest) > len(self._by_caller[newcomer.caller]) else newcomer


def _remove(groups: dict[str, list[Ticket]], name: str, ticket: Ticket) -> bool:
    """True when it was the last of its group."""
    groups[name].remove(ticket)
    if groups[name]:
        return False
    del groups[name]
    return True
