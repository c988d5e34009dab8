"""Anthropic Messages replies."""

import re

import msgspec
from msgspec.json import Decoder

from saar_router.protocols.digest import digest
from saar_router.protocols.replies.base import Issued, Reply
from saar_router.protocols.requests.fields import NULL
from saar_router.protocols.requests.messages import compaction_digest


class _Block(msgspec.Struct, gc=False):
    """A content block, or a delta to one."""

    type: str = ""
    id: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    content: msgspec.Raw = NULL


class _Event(msgspec.Struct, gc=False):
    """An event, or a whole message."""

    type: str = ""
    id: str | None = None
    message: "_Event | str | None" = None
    content: list[_Block] | None = None
    content_block: _Block | None = None
    delta: _Block | None = None
    usage: msgspec.Raw = NULL
    error: object = None


_EVENT = Decoder(_Event, strict=False)
_PLAIN_DELTAS = re.compile(
    rb"(?:event: content_block_delta\n"
    rb'data: \{[^{\n]*+\{"type": ?"(?:text|input_json)_delta".*+\n\n)++'
)


class MessagesReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._thinking: list[str] = []
        self._seal: list[str] = []

    def read_body(self, body: bytes) -> None:
        self.read_event(body)
        self.reported.is_final = True

    def is_routine(self, chunk: bytes) -> bool:
        return _PLAIN_DELTAS.fullmatch(chunk) is not None

    def read_event(self, data: bytes) -> bool:
        event = _EVENT.decode(data)
        if block := event.delta or event.content_block:
            self._read_block(block)
        if event.type == "content_block_stop":
            self._close_block()
        elif event.error or event.type == "error":
            self.ended, self.error = True, data
        elif event.type == "message_stop":
            self.ended = True
        elif event.type != "content_block_delta":
            self._read_message(event.message if isinstance(event.message, _Event) else event)
        return False

    def _read_message(self, message: _Event) -> None:
        self._identify(message.id)
        for block in message.content or ():
            self._read_block(block)
            self._close_block()
        if message.usage is not NULL:
            final = message.type == "message_delta"
            self.usage = self.reported.read_messages(message.usage, final=final)

    def _read_block(self, block: _Block) -> None:
        if block.type == "tool_use":
            self._issue(Issued.TOOL_CALL, block.id)
        elif block.type in ("compaction", "compaction_delta"):
            self._issue(Issued.SEALED_STATE, compaction_digest(block.content))
        if block.thinking:
            self._thinking.append(block.thinking)
        if seal := block.signature or block.data:
            self._seal.append(seal)

    def _close_block(self) -> None:
        if self._seal or self._thinking:
            self._issue(Issued.REASONING, digest("".join(self._seal or self._thinking)))
            self._seal, self._thinking = [], []
