"""One pool's queue: gives the rules of admission the time, and wakes whom they answer."""

import asyncio
import time

from saar_router.policy._admission.admission import Admission, Figures
from saar_router.policy._admission.ticket import Placed, Ticket
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy.state import Replica

_SHORTEST_TICK, _LONGEST_TICK = 0.01, 0.25
_TICKS_PER_GAP = 8


class PoolQueue:
    def __init__(self, admission: Admission) -> None:
        self.admission = admission
        self._waiters: dict[Ticket, asyncio.Future[None]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._states: list[tuple[str, bool, bool]] = []

    @property
    def tick_seconds(self) -> float:
        """Short beside the gaps between turns, whatever their scale."""
        gap = self.admission.occupancy.experience.gaps.quantile(0.5, 0)
        return min(_LONGEST_TICK, max(_SHORTEST_TICK, gap / _TICKS_PER_GAP))

    def figures(self) -> Figures:
        return self.admission.figures(time.monotonic())

    def join(self, ticket: Ticket) -> None:
        """Most tickets have their answer at once."""
        now = time.monotonic()
        self._review(now)
        self.admission.arrive(ticket, now)
        self._wake()

    async def wait(self, ticket: Ticket, at_most: float) -> None:
        """Returns at its answer, or after `at_most`. Whoever stops waiting must call `leave`."""
        if ticket.answer:
            return
        now = time.monotonic()
        left = min(at_most, self.admission.deadline(ticket, now) - now)
        woken = self._waiters[ticket] = asyncio.get_running_loop().create_future()
        try:
            await asyncio.wait([woken], timeout=max(left, _SHORTEST_TICK / 10))
        finally:
            del self._waiters[ticket]
        self.admission.expire(ticket, time.monotonic())
        self._wake()

    def leave(self, ticket: Ticket, reply: ReplyFacts | None = None) -> None:
        """Gives up a place in the line, or a slot."""
        now = time.monotonic()
        if isinstance(ticket.answer, Placed):
            self.admission.finish(ticket, now, reply)
        else:
            self.admission.leave(ticket, now)
        self.advance()

    def replica_of(self, ticket: Ticket) -> Replica | None:
        """None when it was removed in the moment between the answer and the call."""
        seat = self.admission.occupancy.seats.get(ticket.replica)
        return seat.replica if seat else None

    def advance(self) -> None:
        if self.admission.line:
            now = time.monotonic()
            self._review(now)
            self.admission.advance(now)
        self._wake()

    def send_all_back(self) -> None:
        self.admission.review(time.monotonic(), everyone=True)
        self._wake()

    def _review(self, now: float) -> None:
        seats = self.admission.occupancy.seats
        states = [(name, s.replica.available, s.replica.draining) for name, s in seats.items()]
        if states != self._states:
            self._states = states
            self.admission.review(now)

    def _wake(self) -> None:
        for ticket in self.admission.take_answered():
            if (woken := self._waiters.get(ticket)) and not woken.done():
                woken.set_result(None)
        # Room also comes with time alone, as idle sessions lapse.
        if self.admission.line and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(self.tick_seconds, self._tick)

    def _tick(self) -> None:
        self._timer = None
        self.advance()
