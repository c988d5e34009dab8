"""What one replica's prefix cache holds, worked out from the turns that it was sent.

An engine reports only the blocks of running requests, so a cache full of idle sessions reads as
empty. This model drops what the engine drops: the context idle for longest, from its end.
"""

from collections import OrderedDict
from dataclasses import dataclass

_MOST_UNSIZED = 1024
"""Contexts kept before the capacity is known: a new router may hear of them first."""


@dataclass(slots=True, eq=False)
class Context:
    """One session's prompt on one replica."""

    cache: "Cache"
    tokens: int = 0
    """Without the prefix that all sessions share."""
    kept: int = 0
    """How many of them are still cached."""
    running: int = 0
    idle_since: float = 0.0
    abandoned: bool = False
    """No turn will read it again. It takes up room until it is dropped all the same."""


class Cache:
    def __init__(self, replica: str) -> None:
        self.replica = replica
        self.capacity = 0
        """In tokens; 0 while the replica does not say."""
        self.foreign_tokens = 0
        """In use by requests that came from no router."""
        self.running_tokens = 0
        self.resident_tokens = 0
        """Of contexts that run, or are idle and have not lapsed."""
        self._lapsed_tokens = 0
        self._running = 0
        self._idle: OrderedDict[Context, None] = OrderedDict()
        self._lapsed: OrderedDict[Context, None] = OrderedDict()

    @property
    def residents(self) -> int:
        return self._running + len(self._idle)

    @property
    def abandoned_residents(self) -> list[Context]:
        return [context for context in self._idle if context.abandoned]

    @property
    def idlest_resident(self) -> Context | None:
        return next(iter(self._idle), None)

    def room(self, fill: float) -> float:
        """What can be taken without harm to a resident."""
        return self.capacity * fill - self.foreign_tokens - self.resident_tokens

    def is_near_eviction(self, context: Context, fill: float, share: float) -> bool:
        """Whether the context would lose blocks if the cache were smaller by `share`."""
        slack = self.room(fill) - self._lapsed_tokens - self.capacity * fill * share
        for contexts in (self._lapsed, self._idle):
            for older in contexts:
                if slack >= 0 or older is context:
                    return slack < 0
                slack += older.kept
        return False

    def start(self, context: Context, tokens: int, fill: float) -> None:
        if not context.running:
            self._take_out(context)
            self._running += 1
        context.running += 1
        self._resize(context, max(tokens, context.kept), fill)

    def finish(self, context: Context, tokens: int, fill: float, now: float) -> None:
        context.running -= 1
        if context.running:
            return
        self._resize(context, tokens, fill)
        self._running -= 1
        self.running_tokens -= context.kept
        context.idle_since = now
        if context.kept:
            self._idle[context] = None

    def lapse(self, idle_before: float) -> None:
        """Only from the idlest on, since that is the order in which the engine evicts."""
        while (context := self.idlest_resident) and (
            context.abandoned or context.idle_since <= idle_before
        ):
            del self._idle[context]
            self.resident_tokens -= context.kept
            self._lapsed[context] = None
            self._lapsed_tokens += context.kept

    def _take_out(self, context: Context) -> None:
        if context in self._idle:
            del self._idle[context]
            self.resident_tokens -= context.kept
        elif context in self._lapsed:
            del self._lapsed[context]
            self._lapsed_tokens -= context.kept
        context.kept = 0

    def _resize(self, context: Context, tokens: int, fill: float) -> None:
        self.running_tokens += tokens - context.kept
        self.resident_tokens += tokens - context.kept
        context.tokens = context.kept = tokens
        excess = int(self._lapsed_tokens - self.room(fill))
        if not self.capacity:
            idlest = self.idlest_resident if len(self._idle) >= _MOST_UNSIZED else None
            excess = self._lapsed_tokens + (idlest.kept if idlest else 0)
        dropped = _drop(self._lapsed, excess)
        self._lapsed_tokens -= dropped
        self.resident_tokens -= _drop(self._idle, excess - dropped)


def _drop(contexts: OrderedDict[Context, None], tokens: int) -> int:
    dropped = 0
    while contexts and dropped < tokens:
        oldest = next(iter(contexts))
        cut = min(oldest.kept, tokens - dropped)
        oldest.kept -= cut
        dropped += cut
        if not oldest.kept:
            del contexts[oldest]
    return dropped
