"""What a pool's turns have taught: every time and size that the rules use comes from here."""

from bisect import bisect_left, insort
from collections import deque

LEAST_FILL, MOST_FILL = 0.25, 0.9
"""The rest is for residents that grow, or wait inside the engine while their blocks are free.
Filling it gains a little under heavy load, and loses more in overload."""
FILL_GAIN = 0.002
"""For each session close to eviction that found its cache."""
FILL_LOSS = 0.008
"""For each that did not. Clients rewrite some prompts, so a few misses must not add up."""

PATIENT_SHARE, URGENT_SHARE = 0.95, 0.7
"""A session is resident until this share of recent gaps would have ended."""
URGENCY_POWER = 3

LEAST_RETURNING_SHARE = 0.1
"""Low, since every session is new when many start at once, and holding matters most then."""
_VAIN_HOLDS = 2
"""A new router gives up holding after this many long holds, until some session returns."""
_SAMPLES = 256
_ENOUGH_SAMPLES = 8
_MEMORY = 1 - 1 / 64


class Recent:
    """The latest values of one measure."""

    def __init__(self) -> None:
        self._by_age: deque[float] = deque()
        self._by_size: list[float] = []

    def add(self, value: float) -> None:
        if len(self._by_age) == _SAMPLES:
            del self._by_size[bisect_left(self._by_size, self._by_age.popleft())]
        self._by_age.append(value)
        insort(self._by_size, value)

    def quantile(self, share: float, otherwise: float) -> float:
        if len(self._by_size) < _ENOUGH_SAMPLES:
            return otherwise
        return self._by_size[int(share * (len(self._by_size) - 1))]


class Experience:
    def __init__(self) -> None:
        self.fill = MOST_FILL
        """The share of a replica's stated capacity that sessions really get."""
        self.gaps = Recent()
        """From the end of a reply to the session's next turn."""
        self.durations = Recent()
        self.reports_cached = False
        """Replies say how much of their prompt was cached."""
        self._tokens_per_estimate = Recent()
        self._cached_when_cold = Recent()
        self._turns = self._holds = 0
        self._tokens = self._returning_tokens = 0.0

    def tokens(self, estimate: int) -> int:
        return round(estimate * self._tokens_per_estimate.quantile(0.5, 1))

    @property
    def shared_tokens(self) -> int:
        """The prefix that even a cold session finds cached, and that a replica stores once."""
        return int(self._cached_when_cold.quantile(0.25, 0))

    def own(self, tokens: int) -> int:
        shared = self.shared_tokens
        # A prompt shorter than the shared prefix is another kind of prompt.
        return max(1, tokens - shared if tokens > shared else tokens)

    def residency(self, urgency: float, otherwise: float) -> float:
        """How long an idle session keeps its room. `urgency` is 1 when a waiter is out of time."""
        share = PATIENT_SHARE - (PATIENT_SHARE - URGENT_SHARE) * min(1, urgency) ** URGENCY_POWER
        # Where all gaps are alike, any quantile would end some of them a moment too soon.
        least = max(2 * self.gaps.quantile(0.5, 0), self.durations.quantile(0.25, 0))
        return max(least, self.gaps.quantile(share, otherwise))

    @property
    def sessions_return(self) -> bool:
        """Where few do, a kept cache saves little, and holding would leave the GPUs idle."""
        if not self._returning_tokens and self._holds >= _VAIN_HOLDS:
            return False
        return (
            self._turns < _SAMPLES // 4
            or self._returning_tokens >= LEAST_RETURNING_SHARE * self._tokens
        )

    def note_prompt(self, estimate: int, tokens: int, *, returning: bool) -> None:
        if estimate:
            self._tokens_per_estimate.add(tokens / estimate)
        self._turns += 1
        self._tokens = self._tokens * _MEMORY + tokens
        self._returning_tokens = self._returning_tokens * _MEMORY + tokens * returning

    def note_cold_start(self, cached: int) -> None:
        self._cached_when_cold.add(cached)

    def note_long_hold(self) -> None:
        self._holds += 1

    def note_close_call(self, *, hit: bool) -> None:
        step = FILL_GAIN if hit else -FILL_LOSS
        self.fill = min(MOST_FILL, max(LEAST_FILL, self.fill + step))
