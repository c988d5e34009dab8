"""Chat completions replies."""

import re

import msgspec
from msgspec.json import Decoder

from saar_router.protocols.digest import digest
from saar_router.protocols.replies.base import Issued, Reply
from saar_router.protocols.requests.chat import seals_of
from saar_router.protocols.requests.fields import NULL


class _ToolCall(msgspec.Struct, gc=False):
    id: str | None = None


class _Message(msgspec.Struct, gc=False):
    tool_calls: list[_ToolCall] | None = None
    function_call: _ToolCall | None = None
    reasoning_details: msgspec.Raw = NULL


class _Choice(msgspec.Struct, gc=False):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None


class _Completion(msgspec.Struct, gc=False):
    id: str | None = None
    choices: list[_Choice] | None = None
    usage: msgspec.Raw = NULL
    error: object = None
    kind: object = msgspec.field(default=None, name="object")


_COMPLETION = Decoder(_Completion, strict=False)
# A quote within a string is escaped, so a model's text cannot hide one of these.
_NOTABLE_FIELD = re.compile(
    rb'"(?:tool_calls|function_call|reasoning_details|finish_reason|usage|error)"(?!: ?null)'
)


class ChatReply(Reply):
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
        for choice in completion.choices or ():
            message = choice.delta or choice.message
            if message and (message.tool_calls or message.function_call):
                for call in message.tool_calls or [_ToolCall()]:
                    # Without an id it is a call's later piece, or a call that has none.
                    if call.id or not self.called_tool:
                        self._issue(Issued.TOOL_CALL, call.id or "")
            if message and message.reasoning_details is not NULL:
                for seal in seals_of(message.reasoning_details):
                    self._issue(Issued.REASONING, digest(seal))
            if choice.finish_reason:
                self.may_end = True
        if completion.usage == NULL:
            return False
        final = self.may_end or not completion.choices
        self.usage = self.reported.read_openai(completion.usage, final=final)
        return not completion.choices and not completion.error
