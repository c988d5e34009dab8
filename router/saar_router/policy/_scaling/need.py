"""A pool's need, and the replicas that would meet it.

The operator reads `Need` as it stands here, so a new field needs a default.
"""

import math
from enum import StrEnum
from typing import NamedTuple

import msgspec

TARGET_FILL = 0.9
"""Of the KV cache. Some live sessions have ended unannounced, which leaves more to spare."""


class Need(msgspec.Struct, frozen=True, kw_only=True):
    """Over all routers and workers."""

    sessions: int = 0
    """Live sessions that the pool serves, that wait for it, or that it should be serving."""
    tokens: int = 0
    """The KV cache that they and the turns without a session take."""
    turns: float = 0
    """Running or waiting, as a mean of the last few seconds."""
    stuck_turns: int = 0
    """How many have been waiting, in a queue or an engine, at every recent look."""
    idle_seconds: float = 0
    """Since a turn last wanted the pool, or else since this router began to watch it."""
    is_wanted: bool = False
    """A turn wants the pool, or did so lately."""
    ready_replicas: int = 0
    replica_tokens: int = 0
    """One replica's KV cache, as last stated; 0 while none has said."""
    replica_slots: int = 0
    """maxConcurrentRequests; 0 without."""
    is_partial: bool = False
    """Redis is out of reach, so other routers may know of more."""


class Basis(StrEnum):
    """What sets the count."""

    UNUSED = "unused"
    IN_USE = "in_use"
    KV_CACHE = "kv_cache"
    SLOTS = "slots"
    WAITING = "waiting"


class Wanted(NamedTuple):
    replicas: int
    basis: Basis


def wanted_replicas(need: Need, fill: float = TARGET_FILL) -> Wanted:
    """For this moment, without bounds or smoothing."""
    if not need.is_wanted:
        return Wanted(0, Basis.UNUSED)
    is_sized = need.replica_tokens or need.replica_slots
    # Where nothing says what a replica holds, nothing says that fewer would do.
    counts = {Basis.IN_USE: 1.0 if is_sized else max(1, need.ready_replicas)}
    if need.replica_tokens:
        counts[Basis.KV_CACHE] = need.tokens / (need.replica_tokens * fill)
    if need.replica_slots:
        counts[Basis.SLOTS] = need.turns / need.replica_slots
    if need.stuck_turns:
        # From the ready replicas, so that the count does not grow again while others load.
        stuck_share = need.stuck_turns / max(need.turns, need.stuck_turns)
        counts[Basis.WAITING] = need.ready_replicas * (1 + stuck_share)
    options = (Wanted(math.ceil(count), basis) for basis, count in counts.items())
    return max(options, key=lambda option: option.replicas)
