"""Where a call may go now, or what it must wait for. These functions change nothing."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from saar_router.policy._admission.cache import Context
from saar_router.policy._admission.occupancy import Occupancy, Seat
from saar_router.policy._admission.ticket import Hold, Placed, Ticket
from saar_router.policy._selection.replicas import (
    OVERLOAD_FACTOR,
    OVERLOAD_SLACK,
    fittest,
    pick_among,
)
from saar_router.policy.state import Replica

WARM_SHARE = 0.9
"""A session that has lost more evicts the next one as it refills, and that one the next."""
SMALL_SHARE = 0.05
"""Of a resident's mean size. Such a call takes no more room than a resident's own growth."""


@dataclass(frozen=True, slots=True)
class Limits:
    wait_seconds: float
    waiting: int
    slots: int | None = None
    """Calls in flight on one replica."""
    holds_for_room: bool = True


class Placement(NamedTuple):
    seat: Seat
    why: Placed


def usable(occupancy: Occupancy, ticket: Ticket) -> list[Replica]:
    replicas = (seat.replica for seat in occupancy.seats.values())
    if ticket.pool and ticket.pool.spec.adapter:
        replicas = (r for r in ticket.pool.replicas if r.id in occupancy.seats)
    if ticket.pinned:
        return [r for r in replicas if r.id == ticket.warm]
    untried = (r for r in replicas if r.id not in ticket.avoid and not r.starting)
    return [r for r in untried if ticket.locked or not r.draining]


def prospect(occupancy: Occupancy, ticket: Ticket) -> tuple[bool, bool] | None:
    return min(((not r.available, r.draining) for r in usable(occupancy, ticket)), default=None)


def own_tokens(occupancy: Occupancy, ticket: Ticket) -> int:
    experience = occupancy.experience
    return experience.own(experience.tokens(ticket.estimate) + ticket.stored_tokens)


def place(
    occupancy: Occupancy, limits: Limits, ticket: Ticket, now: float, promised: Collection[str]
) -> Placement | Hold:
    """The room of the `promised` replicas belongs to calls that are further ahead."""
    replicas = usable(occupancy, ticket)
    if not replicas:
        return Hold.REPLICA
    known = occupancy.context_of(ticket.session)
    warm = known.cache.replica if known and not ticket.pinned else ticket.warm
    sound, own = fittest(replicas, warm)
    if own and own not in sound:
        sound = [*sound, own]
    free = _with_free_slot(occupancy, limits, sound)
    if not free and ticket.patience is None and now >= ticket.arrived + limits.wait_seconds:
        # A trial call can take minutes, and its replica is a better bet than a refusal.
        on_trial = [r for r in replicas if r.available and not (r.resting or r.draining)]
        free = _with_free_slot(occupancy, limits, on_trial)
    if not free:
        return Hold.SLOT
    home = occupancy.seats[own.id] if own else None
    if free[0].cache.capacity:
        placed = _by_room(occupancy, limits, ticket, now, promised, free, home)
    else:
        replica = pick_among([seat.replica for seat in free], warm, ticket.draw)
        assert replica
        why = Placed.WARM if replica is own else Placed.LEAST_LOADED
        placed = Placement(occupancy.seats[replica.id], why)
    if ticket.pinned and isinstance(placed, Placement) and placed.why is not Placed.WAIT_LIMIT:
        return Placement(placed.seat, Placed.PINNED)
    return placed


def _with_free_slot(occupancy: Occupancy, limits: Limits, replicas: list[Replica]) -> list[Seat]:
    slots = limits.slots or math.inf
    return [seat for r in replicas if (seat := occupancy.seats[r.id]).calls < slots]


def _by_room(
    occupancy: Occupancy,
    limits: Limits,
    ticket: Ticket,
    now: float,
    promised: Collection[str],
    free: list[Seat],
    home: Seat | None,
) -> Placement | Hold:
    experience, tokens = occupancy.experience, own_tokens(occupancy, ticket)
    known = occupancy.context_of(ticket.session)
    is_overdue = now >= ticket.since + limits.wait_seconds

    def room(seat: Seat) -> float:
        return seat.cache.room(experience.fill) - seat.engine_backlog * tokens

    most_calls = min(seat.calls for seat in free) * OVERLOAD_FACTOR + OVERLOAD_SLACK

    def appeal(seat: Seat) -> tuple[bool, float, bool, int]:
        """Among replicas without room, the least busy."""
        spare = max(0, room(seat) - tokens)
        return (
            seat.calls <= most_calls,
            spare,
            not _is_taken(seat, tokens),
            -seat.cache.running_tokens,
        )

    wants = Hold.KV_ROOM
    if home and known and _is_warm(known, home):
        if home in free:
            if home.calls > most_calls and not promised and not known.running:
                other = max(free, key=appeal)
                if room(other) >= tokens:
                    return Placement(other, Placed.REBALANCED)
            return Placement(home, Placed.WARM)
        # Its cache is worth waiting for a running call to end, but not worth an overflow.
        patience = limits.wait_seconds if ticket.patience is None else ticket.patience
        wants, worth = Hold.SLOT, min(experience.durations.quantile(0.5, 0), patience / 2)
        if not is_overdue and now < ticket.arrived + worth:
            return wants
    if home not in free:
        home = None

    # A prompt larger than the whole cache needs a replica to itself.
    fitting = [
        seat
        for seat in free
        if seat.replica.id not in promised
        and room(seat) >= min(tokens, seat.cache.capacity * experience.fill)
    ]
    # This router may have started after the session's last turn, and then knows nothing of it.
    if home in fitting and home and (known is None or known.kept):
        return Placement(home, Placed.WARM)
    if fitting:
        return Placement(max(fitting, key=appeal), Placed.ROOM)
    is_small = not ticket.estimate or tokens <= SMALL_SHARE * _mean_resident(free)
    if is_small:
        return Placement(max(free, key=appeal), Placed.ROOM)
    if not (limits.holds_for_room and limits.wait_seconds and experience.sessions_return):
        if home and home.calls <= most_calls:
            return Placement(home, Placed.WARM)
        return Placement(max(free, key=appeal), Placed.LEAST_LOADED)
    if is_overdue:
        return Placement(_least_harmed(free, home, tokens, most_calls), Placed.WAIT_LIMIT)
    return wants


def _is_warm(context: Context, home: Seat) -> bool:
    return context.cache is home.cache and 0 < context.kept >= WARM_SHARE * context.tokens


def _is_taken(seat: Seat, tokens: int) -> bool:
    """Whether other clients' requests fill most of it, if those that wait are of this size."""
    return seat.cache.foreign_tokens + seat.engine_backlog * tokens > seat.cache.capacity / 2


def _mean_resident(seats: list[Seat]) -> float:
    tokens = sum(seat.cache.resident_tokens for seat in seats)
    return tokens / max(1, sum(seat.cache.residents for seat in seats))


def _least_harmed(free: list[Seat], home: Seat | None, tokens: int, most_calls: int) -> Seat:
    """For a call that must evict a resident."""
    free = [seat for seat in free if not _is_taken(seat, tokens)] or free
    # Where running calls fill the cache it is lost already. Spreading them would lose the others.
    overrun = [seat for seat in free if seat.cache.running_tokens >= seat.cache.capacity]
    if home and home in overrun:
        return home
    if open_to_it := [seat for seat in overrun if seat.calls <= most_calls]:
        return min(open_to_it, key=lambda seat: seat.calls)

    def harm(seat: Seat) -> tuple[float, int]:
        idlest = seat.cache.idlest_resident
        return idlest.idle_since if idlest else math.inf, seat.cache.running_tokens

    return min(free, key=harm)
