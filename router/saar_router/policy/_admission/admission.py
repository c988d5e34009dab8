"""One pool's admission: calls arrive, wait, leave and finish, and each gets one answer.

Whatever frees room or a slot, its host follows with `advance`, and collects `take_answered`.
"""

from collections import OrderedDict
from collections.abc import Collection
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from saar_router.policy._admission.line import Line
from saar_router.policy._admission.occupancy import HIT_TOLERANCE, MOST_SESSIONS, Occupancy
from saar_router.policy._admission.peers import Call, News, Peers
from saar_router.policy._admission.placement import (
    Limits,
    Placement,
    own_tokens,
    place,
    prospect,
    usable,
)
from saar_router.policy._admission.priority import OVERDUE_SHARE, Rank, rank
from saar_router.policy._admission.ticket import Denied, Hold, Ticket
from saar_router.policy._settling.reply import ReplyFacts

CLOSE_CALL_SHARE = 0.15
BUSY_SHARE = 0.75
_SAME_PLACE_SHARE = 0.001
"""Of the limit. Two routers must never each take the other's call for the older."""
_MOST_PLACES = 10_000
_MOST_TOLD_WAITS = 16


class Figures(NamedTuple):
    """Over all routers."""

    waiting: int
    residents: int
    demand_tokens: int
    """What the resident and the waiting sessions need, and what other clients use."""
    capacity_tokens: int


class Admission:
    def __init__(
        self, limits: Limits, *, is_shared: bool = False, most_sessions: int = MOST_SESSIONS
    ) -> None:
        self.limits = limits
        self.occupancy = Occupancy(most_sessions)
        self.line = Line()
        self.peers = Peers(self.occupancy)
        self._answered: list[Ticket] = []
        self._serials = count(1)
        self._running: dict[int, tuple[Call, float]] = {}
        self._places: OrderedDict[str, tuple[float, float]] = OrderedDict()
        """For each session that left unserved: its place, and when it left."""
        self._is_shared = is_shared
        self._told_serial = 0
        self._untold_ends: list[tuple[Call, float]] = []
        self._untold_places: list[tuple[str, float]] = []

    def take_answered(self) -> list[Ticket]:
        answered, self._answered = self._answered, []
        return answered

    def arrive(self, ticket: Ticket, now: float) -> None:
        occupancy = self.occupancy
        if ticket.aside and not occupancy.continued(ticket.session, own_tokens(occupancy, ticket)):
            ticket.session = ""
        since, left_at = self._places.pop(ticket.session, (now, now))
        is_resent = since < now and now - left_at <= self.limits.wait_seconds
        known = occupancy.context_of(ticket.session)
        if is_resent:
            ticket.since = min(ticket.since, since)
        elif known and not (ticket.again or known.running or self.line.of_session(ticket.session)):
            occupancy.experience.gaps.add(max(0, now - known.idle_since))
        self._lapse(now)
        is_behind = self.line or (self.peers and self.peers.wait_since_before(now))
        if self._try(ticket, now, occupancy.seats if is_behind else ()):
            self._admit_branches(ticket.session, now)
            return
        ticket.prospect, oldest = prospect(occupancy, ticket), self.line.oldest_since
        self.line.add(ticket)
        self.advance(now)
        if ticket.answer:
            ticket.held_for = None
        elif ticket.patience is not None and oldest is not None and now - oldest > ticket.patience:
            self._deny(ticket, Denied.OVERFLOWED, now)
        elif now >= self.deadline(ticket, now):
            self.expire(ticket, now)
        elif len(self.line) > self.limits.waiting:
            extra = self.line.one_too_many(ticket)
            why = Denied.QUEUE_FULL if extra.patience is None else Denied.OVERFLOWED
            self._deny(extra, why, now)

    def deadline(self, ticket: Ticket, now: float) -> float:
        """When `expire` is due."""
        limit = self.limits.wait_seconds
        patience = limit if ticket.patience is None else min(limit, ticket.patience)
        for_room = ticket.since + limit
        return min(ticket.arrived + patience, for_room if for_room > now else float("inf"))

    def expire(self, ticket: Ticket, now: float) -> None:
        if ticket.answer:
            return
        if ticket.patience is not None and now >= ticket.arrived + ticket.patience:
            self._deny(ticket, Denied.OVERFLOWED, now)
        elif self._try(ticket, now, self.occupancy.seats):
            self.line.remove(ticket, served=True)
            self._admit_branches(ticket.session, now)
        elif now >= ticket.arrived + self.limits.wait_seconds:
            self._deny(
                ticket, Denied.TIMED_OUT if ticket.patience is None else Denied.OVERFLOWED, now
            )

    def leave(self, ticket: Ticket, now: float) -> None:
        """Its client hung up."""
        if ticket.answer is None:
            self._deny(ticket, Denied.LEFT, now)

    def review(self, now: float, *, everyone: bool = False) -> None:
        """Sends back to the policy the calls whose replicas came, went, fell ill or recovered."""
        for ticket in list(self.line):
            if everyone or prospect(self.occupancy, ticket) != ticket.prospect:
                self._deny(ticket, Denied.CHANGED, now)

    def advance(self, now: float) -> None:
        while self.line and (ticket := self._admit_next(now)):
            self.line.remove(ticket, served=True)
            self._admit_branches(ticket.session, now)

    def _admit_next(self, now: float) -> Ticket | None:
        seats, slots = self.occupancy.seats, self.limits.slots
        serving = [s for s in seats.values() if s.replica.healthy and not s.replica.draining]
        is_full = slots and serving and all(seat.calls >= slots for seat in serving)
        if is_full and len(serving) == len(seats):
            return None
        self._lapse(now)
        overdue = self._overdue_before(now)
        own = self._rank(self.line.oldest_since or now, self.line.top_priority, now)
        promised = set(seats) if self.peers.is_room_owed(own, overdue) else set()
        is_all_promised = False
        for ticket in self.line.in_order(overdue):
            if is_full and not ticket.pinned:
                continue
            if is_all_promised and ticket.held_for is Hold.KV_ROOM:
                if slots is None:
                    break
                continue
            if self._try(ticket, now, promised):
                return ticket
            if ticket.held_for is Hold.KV_ROOM:
                # Smaller calls behind it would take each bit of room as it came.
                promised.update(replica.id for replica in usable(self.occupancy, ticket))
                is_all_promised = promised.issuperset(seats)
        return None

    def _overdue_before(self, now: float) -> float:
        return now - OVERDUE_SHARE * self.limits.wait_seconds

    def _rank(self, since: float, priority: int, now: float) -> Rank:
        """Of this router's own call, which wins a tie."""
        place = since - _SAME_PLACE_SHARE * self.limits.wait_seconds
        return rank(place, priority, self._overdue_before(now))

    def _admit_branches(self, session: str, now: float) -> None:
        """Parallel calls of a session that has just become resident."""
        for ticket in self.line.of_session(session):
            if self._try(ticket, now, self.occupancy.seats):
                self.line.remove(ticket, served=True)

    def _lapse(self, now: float) -> None:
        limit, oldest = self.limits.wait_seconds, self.line.oldest_since
        urgency = (now - oldest) / limit if limit and oldest is not None else 0
        self.occupancy.lapse(now - self.occupancy.experience.residency(urgency, limit or now))

    def _try(self, ticket: Ticket, now: float, promised: Collection[str]) -> bool:
        placed = place(self.occupancy, self.limits, ticket, now, promised)
        if self.limits.slots and isinstance(placed, Placement) and self._owes_slot(ticket, now):
            placed = Hold.SLOT
        if isinstance(placed, Hold):
            ticket.held_for = placed
            return False
        self._start(ticket, placed, now)
        return True

    def _owes_slot(self, ticket: Ticket, now: float) -> bool:
        """Or a router with a line of its own would hand each slot on, and starve the others'."""
        limit = self.limits.wait_seconds
        owed = self.peers.slots_owed(
            self._rank(ticket.since, ticket.priority, now), self._overdue_before(now)
        )
        return bool(owed) and now < ticket.arrived + limit and owed >= self._free_slots(ticket)

    def _free_slots(self, ticket: Ticket) -> int:
        seats, slots = self.occupancy.seats, self.limits.slots or 0
        serving = (r for r in usable(self.occupancy, ticket) if r.healthy)
        return sum(max(0, slots - seats[replica.id].calls) for replica in serving)

    def _start(self, ticket: Ticket, placed: Placement, now: float) -> None:
        occupancy, (seat, why) = self.occupancy, placed
        cache, tokens, fill = seat.cache, own_tokens(occupancy, ticket), occupancy.experience.fill
        if ticket.held_for is Hold.KV_ROOM and now - ticket.since > self.limits.wait_seconds / 2:
            occupancy.experience.note_long_hold()
        before = occupancy.continued(ticket.session, tokens)
        ticket.returning = before is not None
        if before and before.cache is cache:
            ticket.found_cached = before.kept
            # Behind a full batch a call waits in the engine, where its cache is not yet safe.
            if (
                0 < before.kept == before.tokens
                and not before.running
                and cache.running_tokens < BUSY_SHARE * cache.capacity
                and cache.is_near_eviction(before, fill, CLOSE_CALL_SHARE)
            ):
                ticket.expects_cached = min(tokens, before.kept)
        elif ticket.session and seat.replica.id != ticket.warm:
            ticket.expects_cached = 0
        ticket.context = occupancy.start(ticket.session, seat, tokens)
        ticket.replica, ticket.answer, ticket.serial = seat.replica.id, why, next(self._serials)
        call = Call(ticket.serial, ticket.session, ticket.replica, tokens)
        self._running[ticket.serial] = call, now
        self._answered.append(ticket)

    def _deny(self, ticket: Ticket, why: Denied, now: float) -> None:
        self.line.remove(ticket, served=False)
        ticket.answer = why
        self._answered.append(ticket)
        if why in (Denied.LEFT, Denied.TIMED_OUT):
            self._expect_resend(ticket, now)

    def _expect_resend(self, ticket: Ticket, now: float) -> None:
        if ticket.session:
            self._keep_place(ticket.session, ticket.since, now)
            if self._is_shared:
                self._untold_places.append((ticket.session, ticket.since))

    def _keep_place(self, session: str, since: float, now: float) -> None:
        places, void_before = self._places, now - self.limits.wait_seconds
        places[session] = since, now
        places.move_to_end(session)
        while len(places) > _MOST_PLACES or next(iter(places.values()))[1] < void_before:
            places.popitem(last=False)

    def finish(self, ticket: Ticket, now: float, reply: ReplyFacts | None) -> None:
        """Without a reply, the replica is taken to hold what it held before."""
        if (running := self._running.pop(ticket.serial, None)) is None:
            return
        (call, began), tokens = running, ticket.found_cached
        if reply:
            if reply.finished and not reply.estimated:
                self._learn(ticket, reply, now - began)
            prompt = self.occupancy.experience.own(reply.prompt_tokens + reply.output_tokens)
            tokens = call.tokens if reply.estimated else prompt
        elif ticket.held_for:
            self._expect_resend(ticket, now)
        assert ticket.context
        self.occupancy.finish(ticket.context, tokens, now)
        if self._is_shared:
            self._untold_ends.append((replace(call, tokens=tokens), now))

    def _learn(self, ticket: Ticket, reply: ReplyFacts, seconds: float) -> None:
        experience, cached, expected = (
            self.occupancy.experience,
            reply.cached_tokens,
            ticket.expects_cached,
        )
        estimate = 0 if ticket.pinned else ticket.estimate
        experience.note_prompt(estimate, reply.prompt_tokens, returning=ticket.returning)
        experience.durations.add(seconds)
        experience.reports_cached |= cached is not None
        if cached is None or expected is None:
            return
        if expected:
            # The last reply need not be cached: a template may write it differently.
            least = (1 - HIT_TOLERANCE) * (expected + experience.shared_tokens)
            experience.note_close_call(hit=cached >= least)
        else:
            experience.note_cold_start(cached)

    def tell(self, router: str, now: float, *, whole: bool) -> News:
        """What changed since the last time."""
        told = 0 if whole else self._told_serial
        self._told_serial = max(self._running, default=self._told_serial)
        ends, self._untold_ends = self._untold_ends, []
        places, self._untold_places = self._untold_places, []
        waiters = self.line.tickets
        for_room = [t for t in waiters if t.held_for is Hold.KV_ROOM and not t.pinned]
        for_slot = sorted(
            (t for t in waiters if t.held_for is Hold.SLOT and not t.pinned),
            key=lambda ticket: self._rank(ticket.since, ticket.priority, now),
        )[:_MOST_TOLD_WAITS]
        priorities = [ticket.priority for ticket in for_slot]
        return News(
            router,
            started=[call for serial, (call, _) in self._running.items() if serial > told],
            ended=[(call, now - at) for call, at in ends],
            is_whole=whole,
            places=[(session, now - since) for session, since in places],
            waiting=len(waiters),
            waiting_tokens=self._waiting_tokens(),
            longest_wait=now - min(t.since for t in for_room) if for_room else None,
            slot_waits=[now - ticket.since for ticket in for_slot],
            slot_priorities=priorities if any(priorities) else [],
            top_priority=max((ticket.priority for ticket in for_room), default=0),
        )

    def hear(self, news: News, sent_at: float, now: float) -> None:
        self.peers.hear(news, sent_at)
        for call in (*news.started, *(call for call, _ in news.ended)):
            self._places.pop(call.session, None)
            self._admit_branches(call.session, now)
        for session, waited in news.places:
            self._keep_place(session, sent_at - waited, sent_at)
            for ticket in self.line.of_session(session):
                self.line.remove(ticket, served=False)
                ticket.since = min(ticket.since, sent_at - waited)
                self.line.add(ticket)

    def _waiting_tokens(self) -> int:
        experience = self.occupancy.experience
        return sum(experience.tokens(t.estimate) + t.stored_tokens for t in self.line.tickets)

    def figures(self, now: float) -> Figures:
        self._lapse(now)
        seats = self.occupancy.seats.values()
        gone = [context for seat in seats for context in seat.cache.abandoned_residents]
        resident = sum(s.cache.resident_tokens for s in seats) - sum(each.kept for each in gone)
        used = resident + sum(seat.cache.foreign_tokens for seat in seats)
        return Figures(
            waiting=len(self.line) + self.peers.waiting,
            residents=sum(seat.cache.residents for seat in seats) - len(gone),
            demand_tokens=used + self._waiting_tokens() + self.peers.waiting_tokens,
            capacity_tokens=sum(
                s.cache.capacity for s in seats if s.replica.healthy and not s.replica.draining
            ),
        )
