"""Chat completions requests."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from saar_router.protocols._reported import MAX_PLAUSIBLE_TOKENS
from saar_router.protocols.digest import digest
from saar_router.protocols.errors import ApiError
from saar_router.protocols.requests.base import Request
from saar_router.protocols.requests.fields import ARRAY, LIMIT, NULL, OBJECT, TEXT, decode, texts_of
from saar_router.protocols.requests.history import Call, Entry, History, Result
from saar_router.resources.pool import Api


class _Function(msgspec.Struct, gc=False):
    name: str = ""
    arguments: Raw = NULL


class _ToolCall(msgspec.Struct, gc=False):
    id: str | None = None
    function: _Function | None = None


_TOOL_CALLS: Decoder[list[_ToolCall] | None] = Decoder(list[_ToolCall] | None)


class _Detail(msgspec.Struct, gc=False):
    signature: str | None = None
    data: str | None = None


_DETAILS = Decoder(list[_Detail])
_REASONING_FIELDS = ("reasoning_details", "reasoning_content", "reasoning")


def seals_of(details: Raw) -> list[str]:
    """The signatures and ciphertexts of `reasoning_details`, whose shape no reference fixes."""
    try:
        return [seal for d in _DETAILS.decode(details) if (seal := d.signature or d.data)]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return []


class _Message(Entry, gc=False, kw_only=True):
    role: str
    content: Raw = NULL
    tool_calls: Raw = NULL
    tool_call_id: str | None = None
    reasoning_details: Raw = NULL
    reasoning_content: Raw = NULL

    def size(self) -> int:
        return len(self.content)

    def texts(self) -> list[str]:
        return texts_of(self.content)

    def calls(self) -> list[Call]:
        if self.tool_calls is NULL:
            return []
        calls = []
        for call in decode(_TOOL_CALLS, self.tool_calls, "tool_calls") or ():
            function = call.function or _Function()
            calls.append(Call(call.id or "", function.name, function.arguments))
        return calls

    def results(self) -> list[Result]:
        if self.role in ("tool", "function"):
            return [Result(self.tool_call_id or "", self.content)]
        return []


_MESSAGES = Decoder(list[_Message])
_STREAM_OPTIONS: Decoder[dict[str, object] | None] = Decoder(dict[str, object] | None)


class ChatRequest(Request):
    api = Api.CHAT
    _prompt_fields = ("messages", "tools", "functions")
    _limit_fields = ("max_completion_tokens", "max_tokens")

    def _read_history(self) -> History:
        self._stream_options = self.field("stream_options", _STREAM_OPTIONS) or {}
        messages = self._required_entries(_MESSAGES)
        self.size.scan([message.content for message in messages])
        self._seals = {
            index: seals
            for index, message in enumerate(messages)
            if message.reasoning_details is not NULL
            and (seals := seals_of(message.reasoning_details))
        }
        if self._seals:
            self.last_reasoning = digest(self._seals[max(self._seals)][-1])
            self.note_seals([seal for seals in self._seals.values() for seal in seals])
            self.size.opaque_bytes += sum(len(messages[i].reasoning_details) for i in self._seals)
        return History(messages)

    def _stated_effort(self) -> str:
        return self.field("reasoning_effort", TEXT) or ""

    def _choices(self) -> int:
        with suppress(ApiError):  # An odd one is for the pool to refuse.
            return min(max(1, self.field("n", LIMIT) or 1), MAX_PLAUSIBLE_TOKENS)
        return 1

    def system_texts(self) -> list[str]:
        first = self.history.entries[0]
        return first.texts() if first.role in ("system", "developer") else []

    def history_without_reasoning(self, until: str) -> list[Any] | None:
        places = (i for i in reversed(self._seals) if until in map(digest, self._seals[i]))
        last = next(places, None)
        if last is None:
            return None
        history: list[Any] = list(decode(ARRAY, self.fields["messages"]))
        for index in self._seals:
            if index <= last:
                fields = decode(OBJECT, history[index]).items()
                history[index] = {
                    name: raw for name, raw in fields if name not in _REASONING_FIELDS
                }
        return history

    def usage_options(self) -> dict[str, object]:
        if not self.stream or self._stream_options.get("include_usage"):
            return {}
        return {"stream_options": self._stream_options | {"include_usage": True}}
