"""Reads a chat completion. A whole one is read as a stream of one chunk."""

import msgspec
from msgspec import Raw, Struct

from saar_router.protocols.translation.builder import Draft, ReplyBuilder
from saar_router.protocols.translation.form import Stop, ToolCall
from saar_router.protocols.translation.wire import Json, upstream_error

_STOPS = {"length": Stop.LENGTH, "repetition": Stop.LENGTH, "content_filter": Stop.FILTERED}
_FAILURES = ("abort", "error", "insufficient_system_resource")


class _Function(Struct):
    name: str | None = None
    arguments: str | Json | None = None


class _Call(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Message(Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: str | None = None
    stop_reason: str | int | None = None
    """vLLM's: the stop sequence or token that matched."""


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: Raw = Raw()
    error: object = None


_decode = msgspec.json.Decoder(_Chunk).decode


class ReplyReader:
    def __init__(self, builder: ReplyBuilder) -> None:
        self._builder = builder
        self._reasoning: Draft | None = None
        self._calls: dict[int | None, tuple[str | None, Draft]] = {}

    def read_body(self, body: bytes) -> None:
        chunk = _decode(body)
        for choice in chunk.choices or ():
            if choice.message:
                choice.finish_reason = choice.finish_reason or "stop"
                for index, call in enumerate(choice.message.tool_calls or ()):
                    call.index = index
        self._read(chunk)

    def read_event(self, data: bytes) -> None:
        if data == b"[DONE]":
            self._builder.complete = self._builder.reported.is_final = True
        else:
            self._read(_decode(data))

    def _read(self, chunk: _Chunk) -> None:
        builder = self._builder
        if chunk.error:
            raise upstream_error(chunk.error)
        if chunk.usage:
            goes_on = chunk.choices and not (chunk.choices[0].finish_reason or builder.reply.stop)
            builder._openai_usage(chunk.usage, final=not goes_on)
        if not chunk.choices:
            return
        choice = chunk.choices[0]
        if message := choice.delta or choice.message:
            self._read_message(message)
        if reason := choice.finish_reason:
            if reason in _FAILURES:
                raise upstream_error(f"The pool ended the reply with the reason `{reason}`.")
            if isinstance(choice.stop_reason, str):
                builder.reply.stop_sequence = choice.stop_reason
            builder.stop(_STOPS.get(reason, Stop.END))

    def _read_message(self, message: _Message) -> None:
        builder = self._builder
        if thought := message.reasoning_content or message.reasoning:
            if self._reasoning is None or self._reasoning.ended:
                field = "reasoning_content" if message.reasoning_content else "reasoning"
                self._reasoning = builder.reasoning(field)
            builder.append(self._reasoning, thought)
        if message.content:
            builder.text(message.content)
        if message.refusal:
            builder.refusal(message.refusal)
        for call in message.tool_calls or ():
            self._read_call(call)

    def _read_call(self, call: _Call) -> None:
        function = call.function or _Function()
        known_id, draft = self._calls.get(call.index, (None, None))
        # Some backends give every call the same index, or none, and only the id tells them apart.
        if draft is None or (function.name and call.id and known_id and call.id != known_id):
            draft = self._builder.call(call.id, function.name or "")
            self._calls[call.index] = call.id, draft
        elif isinstance(block := draft.block, ToolCall) and not draft.opened:
            block.id = block.id or call.id or ""
            if function.name and function.name != block.name:
                block.name += function.name
        arguments = function.arguments
        if isinstance(arguments, dict):
            arguments = msgspec.json.encode(arguments).decode()
        self._builder.append(draft, arguments or "")
