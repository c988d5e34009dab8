"""Puts a turn's way through the pools' queues into words."""

from saar_router.memory._ledger.trace import QueueStop
from saar_router.policy._admission.ticket import Denied, Hold, Placed

_HOLDS: dict[str | None, str] = {
    Hold.KV_ROOM: "room in the KV cache of {pool}",
    Hold.SLOT: "a free slot on {pool}",
    Hold.REPLICA: "a replica of {pool}",
}
_OUTCOMES: dict[str, str] = {
    Placed.PINNED: "sent to the replica that stores its state",
    Placed.WARM: "sent to the replica that served it last",
    Placed.ROOM: "sent to the replica with the most room",
    Placed.REBALANCED: "moved from an overloaded replica to one with room",
    Placed.LEAST_LOADED: "sent to the least loaded replica",
    Placed.WAIT_LIMIT: "sent without room, at the wait limit",
    Denied.QUEUE_FULL: "refused, as the queue was full",
    Denied.TIMED_OUT: "refused at the wait limit",
    Denied.OVERFLOWED: "passed on to a fallback",
    Denied.CHANGED: "routed again, as the pool had changed",
    Denied.LEFT: "given up",
}


def wait_sentence(stop: QueueStop) -> str:
    """Nothing for a turn that went straight through."""
    if stop.held_for is None:
        return ""
    wanted = _HOLDS.get(stop.held_for, "{pool}").format(pool=stop.pool)
    resent = ", in the place of an earlier try" if stop.resent else ""
    return f"It waited {stop.waited_ms / 1000:,.1f} s for {wanted}{resent}, and was {_end(stop)}."


def stop_line(stop: QueueStop) -> str:
    waited = f"after {stop.waited_ms:,.0f} ms" if stop.held_for else "at once"
    return f"{stop.pool}: {_end(stop)}, {waited}"


def _end(stop: QueueStop) -> str:
    return _OUTCOMES.get(stop.outcome, stop.outcome)
