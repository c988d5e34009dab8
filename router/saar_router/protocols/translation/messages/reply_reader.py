"""Reads a Messages reply. A whole one is read as blocks that start with all their content."""

import msgspec
from msgspec import Raw, Struct, field

from saar_router.protocols._call_stream import Function
from saar_router.protocols.translation.builder import Draft, ReplyBuilder
from saar_router.protocols.translation.form import Reasoning, Stop
from saar_router.protocols.translation.wire import bad_reply, upstream_error

_STOPS = {
    "max_tokens": Stop.LENGTH,
    "model_context_window_exceeded": Stop.LENGTH,
    "refusal": Stop.FILTERED,
    "server_timeout": Stop.LENGTH,
}


class _Block(Struct):
    type: str
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    id: str | None = None
    name: str | None = None
    input: Raw = Raw(b"{}")


class _StopDetails(Struct):
    explanation: str | None = None


class _Delta(Struct):
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    partial_json: str | None = None
    stop_reason: str | None = None
    stop_sequence: str | None = None
    stop_details: _StopDetails | None = None


class _Message(Struct):
    content: list[_Block] | None = None
    stop_reason: str | None = None
    stop_sequence: str | None = None
    stop_details: _StopDetails | None = None
    usage: Raw = Raw()
    error: object = None


class _Event(Struct):
    type: str = ""
    index: int = 0
    message: _Message | None = None
    content_block: _Block | None = None
    delta: _Delta = field(default_factory=_Delta)
    usage: Raw = Raw()
    error: object = None


_decode_event = msgspec.json.Decoder(_Event).decode


class ReplyReader:
    def __init__(self, builder: ReplyBuilder) -> None:
        self._builder = builder
        self._drafts: dict[int, Draft] = {}
        self._opening_input: dict[int, str] = {}
        """Gateways send a call's input at its start, as deltas, or as both."""

    def read_body(self, body: bytes) -> None:
        message = msgspec.json.decode(body, type=_Message)
        if message.error:
            raise upstream_error(message.error)
        if message.content is None:
            return
        for index, block in enumerate(message.content):
            self._start(index, block)
            self._end(index)
        self._builder._messages_usage(message.usage, final=True)
        self._stop(message)

    def read_event(self, data: bytes) -> None:
        if data == b"[DONE]":
            return
        event = _decode_event(data)
        if event.error:
            raise upstream_error(event.error)
        match event.type:
            case "content_block_delta":
                self._continue(event.index, event.delta)
            case "content_block_start" if event.content_block:
                self._start(event.index, event.content_block)
            case "content_block_stop":
                self._end(event.index)
            case "message_start" if event.message:
                self._builder._messages_usage(event.message.usage, final=False)
            case "message_delta":
                self._builder._messages_usage(event.usage, final=True)
                if event.delta.stop_reason:
                    self._stop(event.delta)
            case "message_stop":
                self._builder.complete = True

    def _start(self, index: int, block: _Block) -> None:
        builder = self._builder
        match block.type:
            case "text":
                builder.text(block.text or "")
            case "thinking" | "redacted_thinking":
                secret = block.signature or block.data or ""
                self._drafts[index] = builder.reasoning(block.type, secret)
                builder.append(self._drafts[index], block.thinking or "")
            case "tool_use":
                self._drafts[index] = builder.call(block.id, block.name or "")
                self._opening_input[index] = Function(arguments=block.input).text()
            case other:
                raise bad_reply(f"a block of type `{other}` cannot be translated.")

    def _continue(self, index: int, delta: _Delta) -> None:
        if delta.text:
            self._builder.text(delta.text)
        elif draft := self._drafts.get(index):
            if delta.partial_json:
                self._opening_input.pop(index, None)
            self._builder.append(draft, delta.thinking or delta.partial_json or "")
            if delta.signature and isinstance(draft.block, Reasoning) and draft.block.seal:
                draft.block.seal.secret = delta.signature

    def _end(self, index: int) -> None:
        opening_input = self._opening_input.pop(index, "")
        if draft := self._drafts.pop(index, None):
            self._builder.append(draft, opening_input)
            self._builder.end(draft)

    def _stop(self, ending: _Message | _Delta) -> None:
        reason, details = ending.stop_reason or "end_turn", ending.stop_details
        for index in list(self._opening_input):
            self._end(index)
        self._builder.reply.stop_sequence = ending.stop_sequence
        if reason == "schema_enforcement_failed":
            raise upstream_error("The pool could not keep its reply to the schema.")
        if details and details.explanation:
            self._builder.refusal(details.explanation)
        self._builder.stop(_STOPS.get(reason, Stop.END))
