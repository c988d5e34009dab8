"""OpenAI Responses replies."""

import re

import msgspec
from msgspec.json import Decoder

from saar_router.protocols.replies.base import Issued, Reply
from saar_router.protocols.requests.fields import NULL
from saar_router.protocols.requests.responses import COMPACTION_ITEMS, Item

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")


class _Conversation(msgspec.Struct, gc=False):
    id: str


class _Response(msgspec.Struct, gc=False):
    id: str | None = None
    conversation: _Conversation | str | None = None
    output: list[Item] | None = None
    usage: msgspec.Raw = NULL
    error: object = None


class _Event(msgspec.Struct, gc=False):
    type: str = ""
    response: _Response | None = None
    item: Item | None = None
    error: object = None


_RESPONSE = Decoder(_Response, strict=False)
_EVENT = Decoder(_Event, strict=False)
_DELTAS = re.compile(rb"(?:event: response\.\w++\.delta\ndata: .*+\n\n)++")


class ResponsesReply(Reply):
    def read_body(self, body: bytes) -> None:
        self._read_response(_RESPONSE.decode(body), final=True)

    def is_routine(self, chunk: bytes) -> bool:
        return _DELTAS.fullmatch(chunk) is not None

    def read_event(self, data: bytes) -> bool:
        event = _EVENT.decode(data)
        if event.item:
            self._read_item(event.item, whole=event.type == "response.output_item.done")
        if event.response:
            self._read_response(event.response, final=event.type in _LAST_EVENTS)
        if event.error or event.type == "error":
            self.error = data
        elif event.type == "response.failed":
            self.error = self.error or data
        self.ended = bool(self.error) or event.type in _LAST_EVENTS
        return False

    def _read_response(self, response: _Response, *, final: bool) -> None:
        self._identify(response.id)
        conversation = response.conversation
        name = conversation.id if isinstance(conversation, _Conversation) else conversation
        self._issue(Issued.STORED_ID, name)
        for item in response.output or ():
            self._read_item(item, whole=True)
        self.usage = self.reported.read_openai(response.usage, final=final)
        if response.error:
            self.error = msgspec.json.encode({"error": response.error})

    def _read_item(self, item: Item, *, whole: bool) -> None:
        self._issue(Issued.STORED_ID, item.id)
        for call in item.calls():
            self._issue(Issued.TOOL_CALL, call.id)
        if whole and item.type == "reasoning":
            self._issue(Issued.REASONING, item.opaque_digest())
        elif whole and item.type in COMPACTION_ITEMS:
            self._issue(Issued.SEALED_STATE, item.opaque_digest())
