"""Who is where in a pool: the running calls and the cached sessions of each replica."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from saar_router.policy._admission.cache import Cache, Context
from saar_router.policy._admission.experience import Experience
from saar_router.policy.state import Replica

MOST_SESSIONS = 50_000
SAME_PROMPT_SHARE = 0.5
"""A prompt that shrinks below this share was compacted, or is not the session's own."""
HIT_TOLERANCE = 0.1


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """What an engine says of itself."""

    capacity: int
    """Of its KV cache, in tokens."""
    usage: float = 0.0
    """The share of it that running requests hold."""
    running: int = 0
    waiting: int = 0
    queried_tokens: float = 0.0
    hit_tokens: float = 0.0


@dataclass(slots=True, eq=False)
class Seat:
    """A replica with what it holds."""

    replica: Replica
    cache: Cache
    calls: int = 0
    """In flight, from all routers."""
    reading: Reading | None = None
    engine_backlog: int = 0
    """Requests that wait inside the engine, and came from no router."""
    peak_calls: int = 0
    peak_tokens: int = 0
    """The most that ran at once since the last reading, whose moment is not known exactly."""
    counted_from: Reading | None = None
    expected_queries: int = 0
    expected_hits: int = 0


class Occupancy:
    def __init__(self, most_sessions: int = MOST_SESSIONS) -> None:
        self._most_sessions = most_sessions
        self.seats: dict[str, Seat] = {}
        self.experience = Experience()
        self._contexts: OrderedDict[str, Context] = OrderedDict()

    def list_replicas(self, replicas: Sequence[Replica]) -> None:
        self.seats = {r.id: self.seats.get(r.id) or Seat(r, Cache(r.id)) for r in replicas}
        for replica in replicas:
            self.seats[replica.id].replica = replica
        self._spread_capacity()

    def measure(self, replica: str, reading: Reading | None) -> None:
        """None forgets what the replica last said."""
        if (seat := self.seats.get(replica)) is None:
            return
        cache, seat.reading = seat.cache, reading
        cache.foreign_tokens = seat.engine_backlog = 0
        if reading:
            own = seat.peak_tokens + self.experience.shared_tokens
            cache.foreign_tokens = max(0, int(reading.usage * reading.capacity) - own)
            strangers = reading.running + reading.waiting - seat.peak_calls
            seat.engine_backlog = max(0, min(reading.waiting, strangers))
            self._compare_hits(seat, reading)
        seat.peak_calls, seat.peak_tokens = seat.calls, cache.running_tokens
        self._spread_capacity()

    def _compare_hits(self, seat: Seat, reading: Reading) -> None:
        """Steers the fill by the engine's counters, where replies do not report their hits."""
        first = seat.counted_from
        if first and reading.queried_tokens >= first.queried_tokens:
            queried = reading.queried_tokens - first.queried_tokens
            if min(queried, seat.expected_queries) < reading.capacity:
                return
            if not self.experience.reports_cached:
                share = (reading.hit_tokens - first.hit_tokens) / queried
                expected = seat.expected_hits / seat.expected_queries
                self.experience.note_close_call(hit=share >= expected - HIT_TOLERANCE)
        seat.counted_from, seat.expected_queries, seat.expected_hits = reading, 0, 0

    def _spread_capacity(self) -> None:
        """A replica that has not told its size is taken to be like the others."""
        usual = min((s.reading.capacity for s in self.seats.values() if s.reading), default=0)
        for seat in self.seats.values():
            seat.cache.capacity = seat.reading.capacity if seat.reading else usual

    def context_of(self, session: str) -> Context | None:
        return self._contexts.get(session)

    def continued(self, session: str, tokens: int) -> Context | None:
        """The context that a prompt of this many own tokens builds on."""
        context = self._contexts.get(session)
        return context if context and tokens >= SAME_PROMPT_SHARE * context.tokens else None

    def start(self, session: str, seat: Seat, tokens: int) -> Context:
        context = self.continued(session, tokens)
        if context is None or context.cache is not seat.cache:
            context = Context(seat.cache, abandoned=not session)
        if session:
            if (before := self._contexts.pop(session, None)) and before is not context:
                before.abandoned = True
            self._contexts[session] = context
            if len(self._contexts) > self._most_sessions:
                self._contexts.popitem(last=False)
        seat.expected_queries += tokens
        seat.expected_hits += min(tokens, context.kept)
        seat.cache.start(context, tokens, self.experience.fill)
        seat.calls += 1
        seat.peak_calls = max(seat.peak_calls, seat.calls)
        seat.peak_tokens = max(seat.peak_tokens, seat.cache.running_tokens)
        return context

    def finish(self, context: Context, tokens: int, now: float) -> None:
        context.cache.finish(context, tokens, self.experience.fill, now)
        seat = self.seats.get(context.cache.replica)
        if seat and seat.cache is context.cache:
            seat.calls -= 1

    def lapse(self, idle_before: float) -> None:
        for seat in self.seats.values():
            seat.cache.lapse(idle_before)
