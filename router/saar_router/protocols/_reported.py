"""The token counts that a pool states. One that cannot be true reads as not stated."""

from typing import TypeVar

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from saar_router.protocols.usage import Usage

T = TypeVar("T")

MAX_PLAUSIBLE_TOKENS = 100_000_000
"""Ten times the longest context window, since a provider's own tool loop sums its prompts."""


def _plausible(count: int | None) -> int | None:
    return count if count is not None and 0 <= count <= MAX_PLAUSIBLE_TOKENS else None


class _Details(msgspec.Struct, gc=False):
    cached_tokens: int | None = None
    created_cache_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_creation_tokens: int | None = None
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

    def normalised(self) -> Usage:
        return ReportedUsage().take_openai(self) or Usage()


class _MessagesUsage(msgspec.Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens_details: _Details | None = None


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
        prompt = usage.prompt_tokens_details or usage.input_tokens_details or _NO_DETAILS
        output = usage.completion_tokens_details or usage.output_tokens_details or _NO_DETAILS
        written = _plausible(
            prompt.created_cache_tokens or prompt.cache_write_tokens or prompt.cache_creation_tokens
        )
        self.prompt = _plausible(usage.prompt_tokens or usage.input_tokens)
        completion = usage.completion_tokens
        if not completion and usage.output_tokens is not None:
            completion = usage.output_tokens
        self.completion = _plausible(completion)
        self.cached, self.written = _plausible(prompt.cached_tokens), written or 0
        self.reasoning = _plausible(output.reasoning_tokens) or 0
        return self._usage()

    def read_messages(self, stated: Raw, *, final: bool) -> Usage | None:
        """A later event replaces the counts that it gives and leaves the others."""
        usage = _decode(_MESSAGES, stated)
        if usage is None:
            return self._usage()
        if (uncached := _plausible(usage.input_tokens)) is not None:
            self._uncached = uncached
        if (cached := _plausible(usage.cache_read_input_tokens)) is not None:
            self.cached = cached
        if (written := _plausible(usage.cache_creation_input_tokens)) is not None:
            self.written = written
        if (completion := _plausible(usage.output_tokens)) is not None:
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
