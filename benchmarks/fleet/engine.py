"""A model of one vLLM replica, without I/O or a clock. Its costs are guesses, not measurements.

Call `submit` when a request arrives, and `advance` whenever `due` has come.
"""

import math
from bisect import bisect_left
from collections import OrderedDict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Hardware:
    """By default Qwen3-Coder-30B-A3B in FP8 on one MI300X. Times are in seconds."""

    kv_tokens: int = 1_500_000
    prefill_per_token: float = 30e-6
    prefill_per_token_and_position: float = 2e-9
    step: float = 8e-3
    step_per_sequence: float = 0.3e-3
    step_per_context_token: float = 30e-9
    prefill_tokens_per_step: int = 8192

    def prefill_seconds(self, start: int, tokens: int) -> float:
        middle = start + tokens / 2
        return tokens * (self.prefill_per_token + self.prefill_per_token_and_position * middle)

    def decode_seconds(self, steps: int, sequences: int, context: int) -> float:
        """`context` is the sum over the sequences, and grows by `sequences` with each step."""
        mean_context = context + sequences * (steps - 1) / 2
        fixed = self.step + self.step_per_sequence * sequences
        return steps * (fixed + self.step_per_context_token * mean_context)


class Span(NamedTuple):
    """A run of KV blocks. As a block's hash does, `key` stands for all that precedes it too."""

    key: Hashable
    tokens: int


@dataclass(eq=False)
class Request:
    prompt: Sequence[Span]
    output_tokens: int
    prompt_tokens: int = field(init=False)
    cached_tokens: int = 0
    prefilled: int = 0
    generated: int = 0
    first_token_at: float | None = None
    finished_at: float | None = None
    aborted: bool = False

    def __post_init__(self) -> None:
        self.prompt_tokens = sum(span.tokens for span in self.prompt)
        # Replies are never hit: in the traces, a shared prefix ends within the previous prompt.
        self.spans = (*self.prompt, Span(object(), self.output_tokens))


class PrefixCache:
    """Idle spans are evicted least recently used first, and a context from its tail."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.held_tokens = 0
        self.idle_tokens = 0
        self._holders: dict[Hashable, int] = {}
        self._idle: OrderedDict[Hashable, int] = OrderedDict()

    def cached(self, spans: Sequence[Span]) -> int:
        found = 0
        for key, tokens in spans:
            present = tokens if key in self._holders else self._idle.get(key, 0)
            found += present
            if present < tokens:
                break
        return found

    def fits(self, spans: Sequence[Span]) -> bool:
        needed = sum(tokens for key, tokens in spans if key not in self._holders)
        return self.held_tokens + needed <= self.capacity

    def hold(self, spans: Sequence[Span]) -> None:
        for key, tokens in spans:
            if key not in self._holders:
                self.idle_tokens -= self._idle.pop(key, 0)
                self.held_tokens += tokens
            self._holders[key] = self._holders.get(key, 0) + 1
        while (excess := self.held_tokens + self.idle_tokens - self.capacity) > 0:
            key, tokens = next(iter(self._idle.items()))
            if tokens > excess:
                self._idle[key] -= excess
            else:
                del self._idle[key]
            self.idle_tokens -= min(tokens, excess)

    def release(self, spans: Sequence[Span], computed: int) -> None:
        """Only the first `computed` tokens stay cached."""
        start = sum(span.tokens for span in spans)
        for key, tokens in reversed(spans):
            start -= tokens
            self._holders[key] -= 1
            if not self._holders[key]:
                del self._holders[key]
                self.held_tokens -= tokens
                if (kept := min(tokens, computed - start)) > 0:
                    self._idle[key] = kept
                    self.idle_tokens += kept


@dataclass
class Counters:
    queried_tokens: int = 0
    hit_tokens: int = 0
    prompt_tokens: int = 0
    cached_prompt_tokens: int = 0
    generated_tokens: int = 0
    finished: int = 0


@dataclass
class _Stretch:
    """One step with prefill, or all the steps without it until the batch changes."""

    start: float
    steps: int
    decoding: list[Request]
    context: int
    chunks: list[tuple[Request, int]]


class Engine:
    """Requests start in order once prompt and reply fit. Nothing is preempted or offloaded."""

    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self.cache = PrefixCache(hardware.kv_tokens)
        self.counters = Counters()
        self.waiting: deque[Request] = deque()
        self.running: list[Request] = []
        self.due = math.inf
        self._stretch: _Stretch | None = None

    def submit(self, request: Request, now: float) -> None:
        """`advance(now)` must have been called if `due` has passed."""
        if request.prompt_tokens + request.output_tokens > self.hardware.kv_tokens:
            raise ValueError("The request is larger than the KV cache.")
        self.waiting.append(request)
        self._interrupt(now)

    def abort(self, request: Request, now: float) -> None:
        request.aborted = True
        if request in self.waiting:
            self.waiting.remove(request)
        self._interrupt(now)

    def advance(self, now: float) -> list[Request]:
        """The requests that got their first token, or finished, since the last call."""
        changed: list[Request] = []
        while self._stretch and self.due <= now:
            changed += self._complete(self._stretch)
            self._plan(self.due)
        return list(dict.fromkeys(changed))

    def _interrupt(self, now: float) -> None:
        """Ends the stretch with the step that is under way."""
        if (stretch := self._stretch) is None:
            self._plan(now)
        elif stretch.steps > 1:
            counts = range(1, stretch.steps)
            stretch.steps = 1 + bisect_left(counts, now, key=lambda n: self._end(stretch, n))
            self.due = self._end(stretch, stretch.steps)

    def _end(self, stretch: _Stretch, steps: int) -> float:
        hardware = self.hardware
        prefill = sum(hardware.prefill_seconds(r.prefilled, size) for r, size in stretch.chunks)
        decode = hardware.decode_seconds(steps, len(stretch.decoding), stretch.context)
        return stretch.start + prefill + decode

    def _plan(self, now: float) -> None:
        decoding = [request for request in self.running if request.generated]
        prefilling = [request for request in self.running if not request.generated]
        chunks, budget = [], self.hardware.prefill_tokens_per_step
        while budget and (request := prefilling.pop(0) if prefilling else self._admit()):
            size = min(budget, request.prompt_tokens - request.prefilled)
            chunks.append((request, size))
            budget -= size
        if not self.running:
            self._stretch, self.due = None, math.inf
            return
        steps = 1 if chunks else min(r.output_tokens - r.generated for r in decoding)
        context = sum(request.prompt_tokens + request.generated for request in decoding)
        self._stretch = _Stretch(now, steps, decoding, context, chunks)
        self.due = self._end(self._stretch, steps)

    def _admit(self) -> Request | None:
        if not self.waiting or not self.cache.fits(self.waiting[0].spans):
            return None
        request = self.waiting.popleft()
        # The last token is always computed, for its logits.
        cached = min(self.cache.cached(request.prompt), request.prompt_tokens - 1)
        request.cached_tokens = request.prefilled = cached
        self.cache.hold(request.spans)
        self.running.append(request)
        self.counters.queried_tokens += request.prompt_tokens
        self.counters.hit_tokens += cached
        return request

    def _complete(self, stretch: _Stretch) -> list[Request]:
        changed = []
        for request in stretch.decoding:
            request.generated += stretch.steps
        self.counters.generated_tokens += stretch.steps * len(stretch.decoding)
        for request, size in stretch.chunks:
            request.prefilled += size
            if request.prefilled == request.prompt_tokens:
                request.generated, request.first_token_at = 1, self.due
                self.counters.generated_tokens += 1
                self.counters.prompt_tokens += request.prompt_tokens
                self.counters.cached_prompt_tokens += request.cached_tokens
                changed.append(request)
        for request in [r for r in self.running if r.aborted or r.generated >= r.output_tokens]:
            self.running.remove(request)
            self.cache.release(request.spans, request.prefilled + request.generated)
            if not request.aborted:
                request.finished_at = self.due
                self.counters.finished += 1
                changed.append(request)
        return changed
