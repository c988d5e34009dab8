"""One call's way into a pool, and the answers that it can get."""

from collections.abc import Collection
from enum import StrEnum

import msgspec

from saar_router.policy._admission.cache import Context
from saar_router.policy.state import Pool


class Hold(StrEnum):
    """What a call waits for."""

    KV_ROOM = "kv_room"
    SLOT = "slot"
    REPLICA = "replica"


class Placed(StrEnum):
    """Why a call went to its replica."""

    PINNED = "pinned"
    WARM = "warm"
    ROOM = "most_room"
    REBALANCED = "rebalanced"
    LEAST_LOADED = "least_loaded"
    WAIT_LIMIT = "wait_limit"


class Denied(StrEnum):
    QUEUE_FULL = "queue_full"
    TIMED_OUT = "queue_timeout"
    OVERFLOWED = "overflowed"
    CHANGED = "pool_changed"
    """What the call was routed by no longer holds, so it is routed again and keeps its place."""
    LEFT = "left"


class Ticket(msgspec.Struct, eq=False, kw_only=True):
    session: str = ""
    """Empty for a call that no later call builds on."""
    caller: str = ""
    priority: int = 0
    """A higher one goes first, within bounds. It is the same for all of a caller."""
    estimate: int = 0
    """The prompt's tokens, as the router estimates them. With 0, it needs only a slot."""
    stored_tokens: int = 0
    """The part of the prompt that the replica stores, and the estimate therefore lacks."""
    warm: str = ""
    """The replica that served the session last, by its memory."""
    pinned: bool = False
    """`warm` stores state that the call needs."""
    locked: bool = False
    """A draining replica may take it."""
    pool: Pool | None = None
    """What it calls. An adapter shares its base's queue, but only some replicas may hold it."""
    avoid: Collection[str] = ()
    draw: float = 0.0
    aside: bool = False
    """A side request, which may or may not repeat its session's prompt."""
    patience: float | None = None
    """After this many seconds the call has somewhere else to go."""

    again: bool = False
    """Its request has been in this line before."""
    arrived: float = 0.0
    since: float = 0.0
    """Its place in the line: when it arrived or, if it was resent, when it first did."""
    held_for: Hold | None = None
    prospect: tuple[bool, bool] | None = None
    """The state of the best replica that it could use when it joined the line."""

    replica: str = ""
    answer: Placed | Denied | None = None
    serial: int = 0
    context: Context | None = None
    found_cached: int = 0
    returning: bool = False
    expects_cached: int | None = None
    """Of its own tokens, where the reply can teach something: none, or all at a close call."""
