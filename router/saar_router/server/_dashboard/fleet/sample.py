"""What one router process says of itself every few seconds.

It is stored in Redis as it stands here, so a new field needs a default.
"""

from typing import NamedTuple, Self
from zlib import crc32

import msgspec

from saar_router.memory._ledger.trace import Trace
from saar_router.upstream._fleet.trouble import Trouble

SAMPLE_VERSION = 1
SAMPLE_SECONDS = 3


class Turns(msgspec.Struct, omit_defaults=True, gc=False):
    """Sums over the turns of a pool that ended."""

    served: int = 0
    failed: int = 0
    first_byte_ms: float = 0
    queue_ms: float = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    """This and `prompt_tokens` are of the replies that stated their cache hits."""

    def note(self, trace: Trace) -> None:
        if trace.error:
            self.failed += 1
            return
        self.served += 1
        self.first_byte_ms += trace.first_byte_ms or 0
        for stop in trace.queue:
            self.queue_ms += stop.waited_ms
        if trace.cached_tokens is not None:
            self.prompt_tokens += trace.prompt_tokens
            self.cached_tokens += trace.cached_tokens

    def add(self, other: Self) -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class ReplicaSample(msgspec.Struct, omit_defaults=True, gc=False):
    in_flight: int = 0
    is_down: bool = False
    trouble: Trouble | None = None
    served_at: float = 0
    """When it last served a call, if that was since the sample before."""
    rests_for: str = ""


class PoolSample(msgspec.Struct, omit_defaults=True):
    turns: Turns | None = None
    replicas: dict[str, ReplicaSample] = {}
    """By id, and only those with something to tell. An adapter's are under its base."""
    waiting: int = 0
    kv_demand: float | None = None
    """As a share of the capacity. The queue already counts this and `waiting` over all routers."""


class Running(NamedTuple):
    """A turn that has not ended, as checksums."""

    turn: int
    session: int
    caller: int

    @classmethod
    def of(cls, trace: Trace) -> Self:
        return cls(*map(checksum, (trace.id, trace.session_id, trace.caller)))


def checksum(name: str) -> int:
    return crc32(name.encode(errors="replace"))


class Sample(msgspec.Struct):
    router: str
    pools: dict[str, PoolSample] = {}
    running: list[Running] = []
    problems: list[str] = []
    """The router's own."""
    version: int = SAMPLE_VERSION

    @property
    def is_quiet(self) -> bool:
        is_used = any(pool.turns or pool.replicas for pool in self.pools.values())
        return not (is_used or self.running or self.problems)
