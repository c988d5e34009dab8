"""Reads a chat completion. A whole one is read as a stream of one chunk."""

import msgspec
from msgspec import Struct

from saar_router.protocols._call_stream import CallSorter, Function, StreamedCall
from saar_router.protocols._reported import UsageHolder, chat_usage
from saar_router.protocols.translation.builder import Draft, ReplyBuilder
from saar_router.protocols.translation.chat._details import Details
from saar_router.protocols.translation.chat.request_writer import _THINKING_PART
from saar_router.protocols.translation.form import Stop, ToolCall
from saar_router.protocols.translation.wire import Json, upstream_error

_STOPS = {
    **dict.fromkeys(("length", "repetition", "model_length", "max_tokens"), Stop.LENGTH),
    "model_context_window_exceeded": Stop.LENGTH,
    **dict.fromkeys(("content_filter", "sensitive", "safety", "refusal"), Stop.FILTERED),
}
_FAILURES = (
    *("abort", "error", "network_error", "insufficient_system_resource"),
    *("malformed_function_call", "function_call_filter"),
)
_NO_ARGUMENTS = "{}"


class _Call(Struct):
    index: int | None = None
    id: str | int | None = None
    function: Function | None = None
    extra_content: Json | None = None
    """Gemini's, with the thought signature."""


class _Part(Struct):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    thinking: "str | list[_Part] | None" = None
    summary: "list[_Part] | None" = None

    def thought(self) -> str:
        inner = self.thinking or self.summary or self.text or ""
        return inner if isinstance(inner, str) else "".join(part.text or "" for part in inner)


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: object = None
    tool_calls: list[_Call] | None = None
    function_call: Function | None = None


class _Choice(UsageHolder):
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: str | None = None
    stop_reason: str | int | None = None
    """vLLM's: the stop sequence or token that matched."""
    matched_stop: object = None
    """SGLang's name for that."""


class _Chunk(UsageHolder):
    choices: list[_Choice] | None = None
    x_groq: UsageHolder | None = None
    error: object = None


_decode = msgspec.json.Decoder(_Chunk).decode


class ReplyReader:
    def __init__(self, builder: ReplyBuilder) -> None:
        self._builder = builder
        self._reasoning: Draft | None = None
        self._details = Details()
        self._needs_details_back = False
        self._sorter = CallSorter()
        self._calls: list[tuple[StreamedCall, Draft]] = []
        self._is_stream = True
        self._has_deltas = False

    def read_body(self, body: bytes) -> None:
        chunk, self._is_stream = _decode(body), False
        for choice in chunk.choices or ():
            if choice.message:
                choice.finish_reason = choice.finish_reason or "stop"
        self._read(chunk)
        self._end()

    def read_event(self, data: bytes) -> None:
        if data == b"[DONE]":
            builder = self._builder
            builder.complete = builder.reported.is_final = True
            if self._calls and all(call.is_whole() for call, _ in self._calls):
                builder.reply.stop = builder.reply.stop or Stop.TOOLS
            self._end()
        else:
            self._read(_decode(data))

    def _end(self) -> None:
        if self._builder.reply.stop:
            self._builder.stop(self._builder.reply.stop)

    def _read(self, chunk: _Chunk) -> None:
        builder = self._builder
        if chunk.error:
            raise upstream_error(chunk.error)
        choice = chunk.choices[0] if chunk.choices else None
        if usage := chat_usage(chunk, choice, chunk.x_groq):
            goes_on = choice and not (choice.finish_reason or builder.reply.stop)
            builder._openai_usage(usage, final=not goes_on)
        if choice is None:
            return
        if choice.delta:
            self._has_deltas = True
            self._read_message(choice.delta)
        # A stream's last chunk may repeat the whole message.
        elif choice.message and not self._has_deltas:
            self._read_message(choice.message)
        if choice.finish_reason:
            self._note_finish(choice, choice.finish_reason)

    def _note_finish(self, choice: _Choice, reason: str) -> None:
        """Nothing is closed yet, since some backends give a reason after each call."""
        kind, reply = reason.partition(":")[0].lower(), self._builder.reply
        if kind in _FAILURES:
            raise upstream_error(f"The pool ended the reply with the reason `{reason}`.")
        if isinstance(sequence := choice.stop_reason or choice.matched_stop, str):
            reply.stop_sequence = sequence
        reply.stop = _STOPS.get(kind, reply.stop or Stop.END)

    def _read_message(self, message: _Message) -> None:
        builder = self._builder
        if message.reasoning_content:
            self._think("reasoning_content", message.reasoning_content)
        elif message.reasoning:
            self._think("reasoning", message.reasoning)
        if message.reasoning_details and isinstance(message.reasoning_details, list):
            self._read_details(message.reasoning_details, message)
        if isinstance(message.content, list):
            for part in message.content:
                self._read_part(part)
        elif message.content:
            builder.text(message.content)
        if message.refusal:
            builder.refusal(message.refusal)
        if message.tool_calls:
            for position, call in enumerate(message.tool_calls):
                self._read_call(call, position)
        elif (old := message.function_call) and (old.name or old.text()):
            self._read_call(_Call(function=old), 0)

    def _think(self, field: str, thought: str) -> None:
        if thought:
            if self._reasoning is None or self._reasoning.ended:
                self._reasoning = self._builder.reasoning(field)
            self._builder.append(self._reasoning, thought)

    def _read_part(self, part: _Part) -> None:
        if part.type in ("thinking", "reasoning"):
            self._think(_THINKING_PART if part.type == "thinking" else "", part.thought())
        else:
            self._builder.text(part.text or "")
            self._builder.refusal(part.refusal or "")

    def _read_details(self, pieces: list[object], message: _Message) -> None:
        text = "".join(self._details.add(piece) for piece in pieces if isinstance(piece, dict))
        if text and not (message.reasoning_content or message.reasoning):
            self._needs_details_back = True
            self._think("reasoning_details", text)
        self._needs_details_back |= self._details.are_signed
        if self._calls:
            self._attach_details()

    def _attach_details(self) -> None:
        if self._needs_details_back:
            self._calls[0][1]._state["reasoning_details"] = self._details.whole()

    def _read_call(self, stated: _Call, position: int) -> None:
        function = stated.function or Function()
        is_plain = self._is_stream and not (stated.id or stated.extra_content)
        if is_plain and (more := self._sorter.extend(stated.index, function)):
            self._builder.append(self._calls[stated.index or 0][1], more)
            return
        fragment = str(stated.id or ""), function.name or "", function.text()
        if not self._is_stream or (position and function.name and stated.index is None):
            call, is_new, arguments = self._sorter.begin(*fragment)
        elif self._calls or any(fragment):
            call, is_new, arguments = self._sorter.place(stated.index, *fragment)
        else:
            return
        if is_new:
            self._begin(call)
        draft = self._calls[call.number][1]
        if isinstance(draft.block, ToolCall) and not draft.opened:
            draft.block.id, draft.block.name = call.id, call.name
        if stated.extra_content:
            draft._state["extra_content"] = stated.extra_content
        # An empty object waits, since real arguments may follow it.
        if call.fragments != [_NO_ARGUMENTS]:
            self._builder.append(draft, arguments)

    def _begin(self, call: StreamedCall) -> None:
        for before, draft in self._calls[-1:]:
            if before.fragments == [_NO_ARGUMENTS]:
                self._builder.append(draft, _NO_ARGUMENTS)
        self._calls.append((call, self._builder.call(call.id, call.name)))
        if call.number == 0:
            self._attach_details()
