"""Chat completions replies."""

import re

import msgspec
from msgspec.json import Decoder

from saar_router.protocols._call_stream import Function
from saar_router.protocols._reported import UsageHolder, chat_usage
from saar_router.protocols.digest import digest
from saar_router.protocols.replies._mending import CallMender, StatedCall, mended
from saar_router.protocols.replies.base import Issued, Reply
from saar_router.protocols.requests.chat import seals_of
from saar_router.protocols.requests.fields import NULL
from saar_router.protocols.translation.wire import Json


class _Message(msgspec.Struct, gc=False):
    tool_calls: list[StatedCall] | None = None
    function_call: Function | None = None
    reasoning_details: msgspec.Raw = NULL


class _Choice(UsageHolder, gc=False):
    index: int | None = None
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class _Completion(UsageHolder, gc=False):
    id: str | None = None
    choices: list[_Choice] | None = None
    x_groq: UsageHolder | None = None
    error: object = None
    kind: object = msgspec.field(default=None, name="object")


_COMPLETION = Decoder(_Completion, strict=False)
# A quote within a string is escaped, so a model's text cannot hide one of these.
_NOTABLE_FIELD = re.compile(
    rb'"(?:tool_calls|function_call|reasoning_details|finish_reason|usage|error)"(?!: ?null)'
)


class ChatReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._menders: dict[int | None, CallMender] = {}

    def read_body(self, body: bytes) -> None:
        self.read_event(body)
        self.reported.is_final = True

    def is_routine(self, chunk: bytes) -> bool:
        return (
            chunk.endswith(b"}\n\n")
            and bool(self.response_id)
            and not _NOTABLE_FIELD.search(chunk)
            and chunk.find(b"[DONE]") < 0
        )

    def read_event(self, data: bytes) -> bool:
        if data == b"[DONE]":
            self.ended = self.reported.is_final = True
            return False
        completion = _COMPLETION.decode(data)
        if completion.error or completion.kind == "error":
            self.ended, self.error = True, data
        if not self.response_id:
            self._identify(completion.id)
        changes: dict[tuple[int, int], Json] = {}
        for place, choice in enumerate(completion.choices or ()):
            message = choice.delta or choice.message
            if message and message.tool_calls:
                self._read_calls(choice, message.tool_calls, place, changes)
            elif message and message.function_call and not self.called_tool:
                self._issue(Issued.TOOL_CALL, "")
            if message and message.reasoning_details is not NULL:
                for seal in seals_of(message.reasoning_details):
                    self._issue(Issued.REASONING, digest(seal))
            if choice.finish_reason:
                self.may_end = True
        if changes:
            self._mended = mended(data, changes)
        first = completion.choices[0] if completion.choices else None
        usage = chat_usage(completion, first, completion.x_groq)
        if usage is None:
            return False
        final = self.may_end or not completion.choices
        self.usage = self.reported.read_openai(usage, final=final)
        return not completion.choices and not completion.error

    def _read_calls(
        self,
        choice: _Choice,
        calls: list[StatedCall],
        place: int,
        changes: dict[tuple[int, int], Json],
    ) -> None:
        if choice.index not in self._menders:
            self._menders[choice.index] = CallMender()
        mender, is_whole = self._menders[choice.index], choice.delta is None
        for position, call in enumerate(calls):
            is_plain = not (call.id or is_whole)
            if is_plain and call.function and mender.sorter.extend(call.index, call.function):
                continue
            call_id, changed = mender.read(call, position, is_whole=is_whole)
            self._issue(Issued.TOOL_CALL, call_id or None)
            if changed:
                changes[place, position] = changed
