"""The token counts that a pool states. One that cannot be true reads as not stated."""

from typing import TypeVar

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from saar_router.protocols.usage import Usage

T = TypeVar("T")
_NULL = Raw(b"null")

MAX_PLAUSIBLE_TOKENS = 100_000_000
"""Ten times the longest context window, since a provider's own tool loop sums its prompts."""


def _plausible(count: int | None) -> int | None:
    return count if count is not None and 0 <= count <= MAX_PLAUSIBLE_TOKENS else None


def _stated(*spellings: int | None) -> int | None:
    """A gateway may write 0 under the standard name, and pass the true count on under another."""
    return _plausible(next(filter(None, spellings), 0 if 0 in spellings else None))


def _later(before: int | None, now: int | None) -> int | None:
    """Counts only grow within a reply, so a 0 after a real count is filler."""
    return now if before is None else now or before


class _Details(msgspec.Struct, gc=False):
    cached_tokens: int | None = None
    created_cache_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_creation_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    reasoning_tokens: int | None = None
    thinking_tokens: int | None = None


_NO_DETAILS = _Details()


class OpenAiUsage(msgspec.Struct, gc=False):
    """Chat and Responses count alike, under different names."""

    prompt_tokens: int | None = None
    input_tokens: int | None = None
    completion_tokens: int | None = None
    output_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    input_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None
    total_tokens: int | None = None
    # The providers' own names: DeepSeek's, Moonshot's, Mistral's, SGLang's, and two of Anthropic's
    # that gateways pass on.
    prompt_cache_hit_tokens: int | None = None
    cached_tokens: int | None = None
    num_cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None

    def normalised(self) -> Usage:
        return ReportedUsage().take_openai(self) or Usage()

    def _cache(self) -> tuple[int | None, int | None]:
        """The tokens read and the tokens written."""
        details = self.prompt_tokens_details or self.input_tokens_details or _NO_DETAILS
        read = _stated(
            details.cached_tokens,
            self.prompt_cache_hit_tokens,
            self.cached_tokens,
            self.num_cached_tokens,
            self.cache_read_input_tokens,
        )
        written = _stated(
            details.created_cache_tokens,
            details.cache_write_tokens,
            details.cache_creation_tokens,
            details.cache_creation_input_tokens,
            self.cache_creation_input_tokens,
        )
        return read, written

    def _reasoning(self) -> int:
        details = self.completion_tokens_details or self.output_tokens_details or _NO_DETAILS
        return _stated(details.reasoning_tokens, self.reasoning_tokens) or 0


class _MessagesUsage(msgspec.Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens_details: _Details | None = None
    iterations: "list[_MessagesUsage] | None" = None
    type: str | None = None
    """The kind of an iteration."""

    def counts(self) -> list[int | None]:
        cache = self.cache_read_input_tokens, self.cache_creation_input_tokens
        return [_plausible(count) for count in (self.input_tokens, *cache, self.output_tokens)]


# Anthropic bills these, and leaves them out of the top-level counts.
_BILLED_APART = ("compaction", "advisor_message")
_OPENAI: Decoder[OpenAiUsage | None] = Decoder(OpenAiUsage | None, strict=False)
_MESSAGES: Decoder[_MessagesUsage | None] = Decoder(_MessagesUsage | None, strict=False)


def _decode(decoder: Decoder[T | None], stated: Raw) -> T | None:
    try:
        return decoder.decode(stated)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


class ReportedUsage(msgspec.Struct, gc=False):
    """Each reader returns the usage so far, in which a count that is not known is 0."""

    prompt: int | None = None
    completion: int | None = None
    cached: int | None = None
    written: int = 0
    reasoning: int = 0
    is_final: bool = False
    """The pool had stopped generating when it last counted."""
    _uncached: int | None = None

    @property
    def is_whole(self) -> bool:
        # No prompt is empty. Gateways that do not count write zeros.
        return self.is_final and bool(self.prompt) and self.completion is not None

    def read_openai(self, stated: Raw, *, final: bool) -> Usage | None:
        if usage := _decode(_OPENAI, stated):
            self.is_final = final
            return self.take_openai(usage)
        return self._usage()

    def take_openai(self, usage: OpenAiUsage) -> Usage | None:
        """A later event replaces the counts that it gives and leaves the others."""
        prompt = _stated(usage.prompt_tokens, usage.input_tokens)
        completion = _stated(usage.completion_tokens, usage.output_tokens)
        total, reasoning = _plausible(usage.total_tokens), usage._reasoning()
        cached, written = usage._cache()
        if prompt is not None:
            in_cache = (cached or 0) + (written or 0)
            unexplained = (total or 0) - prompt - (completion or 0)
            # Gateways before Anthropic may keep its habit of counting the cache apart.
            if max(cached or 0, written or 0) > prompt or in_cache == unexplained != reasoning:
                prompt, unexplained = prompt + in_cache, unexplained - in_cache
            # xAI and Gemini count reasoning only in the total. Gemini leaves out a count of 0.
            is_readable = completion is not None or not (
                usage.completion_tokens or usage.output_tokens
            )
            if prompt and unexplained > 0 and is_readable:
                completion, reasoning = (completion or 0) + unexplained, reasoning or unexplained
        if completion is not None and reasoning > completion:
            completion += reasoning
        self.prompt = prompt or self.prompt
        self.completion = _later(self.completion, completion)
        self.cached = _later(self.cached, cached)
        self.written, self.reasoning = written or self.written, reasoning or self.reasoning
        return self._usage()

    def read_messages(self, stated: Raw, *, final: bool) -> Usage | None:
        """A later event replaces the counts that it gives and leaves the others."""
        usage = _decode(_MESSAGES, stated)
        if usage is None:
            return self._usage()
        counts = usage.counts()
        for iteration in usage.iterations or ():
            if iteration.type in _BILLED_APART:
                pairs = zip(counts, iteration.counts(), strict=True)
                counts = [(count or 0) + more if more else count for count, more in pairs]
        uncached, cached, written, completion = counts
        # Gateways fill the last event's prompt counts with zeros.
        if uncached or cached or written or not self.prompt:
            self._uncached = self._uncached if uncached is None else uncached
            self.cached = self.cached if cached is None else cached
            self.written = self.written if written is None else written
        if completion is not None:
            self.completion, self.is_final = completion, final
        if usage.output_tokens_details:
            self.reasoning = _plausible(usage.output_tokens_details.thinking_tokens) or 0
        if self._uncached is not None:
            self.prompt = self._uncached + (self.cached or 0) + self.written
        return self._usage()

    def filled_in(self, prompt: int, completion: int) -> Usage:
        """The usage, with these estimates in the place of what the pool has not stated."""
        if self.is_whole or (self.is_final and self.completion):
            completion = 0
        completion = max(completion, self.completion or 0)
        prompt = self.prompt or max(prompt, (self.cached or 0) + self.written)
        return Usage(prompt, completion, self.cached, self.written)

    def _usage(self) -> Usage | None:
        if self.prompt is None and self.completion is None:
            return None
        return Usage(self.prompt or 0, self.completion or 0, self.cached, self.written)


class UsageHolder(msgspec.Struct, gc=False):
    usage: Raw = _NULL


def chat_usage(*holders: UsageHolder | None) -> Raw | None:
    """Moonshot streams its counts in the choice, and Groq under a field of its own."""
    for holder in holders:
        if holder is not None and holder.usage is not _NULL and holder.usage != _NULL:
            return holder.usage
    return None
