"""One turn's dealings with the queue of its pool. A turn for a pool without one has none."""

import math
import time

from saar_router.memory._ledger.trace import QueueStop
from saar_router.memory._sessions.contract import CLAIM_SECONDS
from saar_router.policy._admission.ticket import Denied, Hold, Placed, Ticket
from saar_router.policy._admission.turns import placed_on, ticket_for
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy.outcome import Choice, Refusal
from saar_router.policy.state import Pool
from saar_router.protocols.errors import ApiError
from saar_router.server._inference.routing import Routing
from saar_router.upstream._calls.pool_queue import PoolQueue

_LONGEST_RETRY_SECONDS = 60
"""Claude Code gives up at once on a longer Retry-After."""
_WAKING_RETRY_SECONDS = 30
"""A client retries only a few times, and a model takes minutes to load."""
_WANTED = {Hold.KV_ROOM: "room", Hold.SLOT: "free slot", Hold.REPLICA: "replica"}


class Waiting:
    def __init__(self, routing: Routing) -> None:
        self._routing = routing
        self._held: tuple[PoolQueue, Ticket] | None = None
        self._earlier: dict[str, Ticket] = {}

    async def admit(self, queue: PoolQueue, outcome: Choice | Refusal) -> Choice | None:
        """The choice with its replica, or None when the turn must be decided again."""
        routing, began = self._routing, time.monotonic()
        assert outcome.pool
        pool = outcome.pool.name
        ticket = ticket_for(routing.situation, outcome, self._earlier.get(pool), began)
        self._held, self._earlier[pool] = (queue, ticket), ticket
        queue.join(ticket)
        stop = QueueStop(pool)
        routing.trace.queue.append(stop)
        try:
            await self._wait(queue, ticket)
        finally:
            stop.outcome = ticket.answer or Denied.LEFT
            if ticket.held_for:
                stop.held_for = ticket.held_for
                stop.waited_ms = round((time.monotonic() - began) * 1000, 3)
                stop.resent = ticket.since < ticket.arrived
        if isinstance(ticket.answer, Placed):
            replica = queue.replica_of(ticket)
            if replica is None or isinstance(outcome, Refusal) or routing.is_outdated:
                stop.outcome = Denied.CHANGED
                return None
            routing.trace.replica = replica.id
            return placed_on(routing.situation, outcome, replica)
        routing.trace.replica = ""
        if ticket.answer is Denied.OVERFLOWED:
            routing.situation.full += (pool,)
        elif ticket.answer is not Denied.CHANGED:
            raise _refusal(outcome.pool, queue, ticket)
        return None

    async def _wait(self, queue: PoolQueue, ticket: Ticket) -> None:
        while ticket.answer is None:
            await queue.wait(ticket, CLAIM_SECONDS / 2)
            if ticket.held_for and time.monotonic() - ticket.arrived >= CLAIM_SECONDS / 2:
                await self._routing.memory.renew_claim()

    def release(self, reply: ReplyFacts | None = None) -> None:
        if self._held:
            (queue, ticket), self._held = self._held, None
            queue.leave(ticket, reply)


def _refusal(wanted_pool: Pool, queue: PoolQueue, ticket: Ticket) -> ApiError:
    pool, admission = wanted_pool.name, queue.admission
    turn_seconds = admission.occupancy.experience.durations.quantile(0.5, 1)
    retry_after = str(min(_LONGEST_RETRY_SECONDS, max(1, math.ceil(turn_seconds))))
    if ticket.answer is Denied.QUEUE_FULL:
        message = f"Pool {pool} is full, and so is its queue. Retry shortly."
        return ApiError(429, Denied.QUEUE_FULL, message, retry_after=retry_after)
    wanted, limit = _WANTED[ticket.held_for or Hold.SLOT], admission.limits.wait_seconds
    if ticket.held_for is Hold.REPLICA and wanted_pool.spec.autoscaling:
        message = f"Pool {pool} is waking, and no replica was ready within {limit:g} s."
        message += " Loading a model can take minutes. Retry shortly."
        return ApiError(503, Denied.TIMED_OUT, message, retry_after=str(_WAKING_RETRY_SECONDS))
    message = f"Pool {pool} had no {wanted} within {limit:g} s. Retry shortly."
    return ApiError(503, Denied.TIMED_OUT, message, retry_after=retry_after)
