"""Anthropic Messages requests."""

from typing import Any, cast

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from saar_router.protocols._call_ids import odd_ids
from saar_router.protocols.digest import digest
from saar_router.protocols.requests.base import Request
from saar_router.protocols.requests.fields import ARRAY, NULL, OBJECT, TEXT, decode, texts_of
from saar_router.protocols.requests.history import Call, Entry, History, Result
from saar_router.resources.pool import Api

_REASONING = ("thinking", "redacted_thinking")
_WITHOUT_ATTACHMENTS = {"text", "tool_use", "tool_result", *_REASONING}


class _Block(msgspec.Struct, gc=False):
    type: str
    text: Raw = NULL
    id: str = ""
    name: str = ""
    input: Raw = NULL
    tool_use_id: str = ""
    content: Raw = NULL
    is_error: bool | None = None
    source: Raw = NULL
    thinking: Raw = NULL
    signature: Raw = NULL
    data: Raw = NULL
    encrypted_content: Raw = NULL

    def seal(self) -> str | None:
        return decode(TEXT, self.signature, "signature") or decode(TEXT, self.data, "data")

    def reasoning_digest(self) -> str:
        return digest(self.seal() or decode(TEXT, self.thinking, "thinking") or "")


def compaction_digest(summary: Raw) -> str | None:
    """A compaction block is named by its summary. One without any is a no-op."""
    text = decode(TEXT, summary, "content")
    return digest(text) if text else None


class _Message(Entry, gc=False, kw_only=True):
    role: str
    content: str | list[_Block]

    def blocks(self) -> list[_Block]:
        return [] if isinstance(self.content, str) else self.content

    def size(self) -> int:
        if isinstance(self.content, str):
            return len(self.content)
        return sum(len(block.text) + len(block.content) for block in self.content)

    def texts(self) -> list[str]:
        if isinstance(self.content, str):
            return [self.content]
        return [decode(TEXT, b.text, "text") or "" for b in self.content if b.type == "text"]

    def calls(self) -> list[Call]:
        return [Call(b.id, b.name, b.input) for b in self.blocks() if b.type == "tool_use"]

    def results(self) -> list[Result]:
        return [
            Result(block.tool_use_id, block.content, bool(block.is_error))
            for block in self.blocks()
            if block.type == "tool_result"
        ]


class _Tool(msgspec.Struct, gc=False):
    type: str | None = None


_MESSAGES = Decoder(list[_Message])
_TOOLS: Decoder[list[_Tool] | None] = Decoder(list[_Tool] | None)


class MessagesRequest(Request):
    api = Api.MESSAGES
    _prompt_fields = ("system", "messages", "tools")
    _limit_fields = ("max_tokens",)
    _effort_field = "output_config"

    @property
    def _messages(self) -> list[_Message]:
        return cast(list[_Message], self.history.entries)

    def _read_history(self) -> History:
        messages = self._required_entries(_MESSAGES)
        blocks = [block for message in messages for block in message.blocks()]
        self._types = types = {block.type for block in blocks}
        if "tool_use" in types:
            self._odd_call_ids = odd_ids([b.id for b in blocks if b.type == "tool_use"])
        if not types.isdisjoint(_REASONING):
            reasoning = [block for block in blocks if block.type in _REASONING]
            self.last_reasoning = reasoning[-1].reasoning_digest()
            self.note_seals([block.seal() for block in reasoning])
            self.size.opaque_bytes += sum(len(b.signature) + len(b.data) for b in reasoning)
        for block in () if types <= _WITHOUT_ATTACHMENTS else blocks:
            if block.source is not NULL:
                if block.type == "document":
                    self.size._note_document(block.source)
                else:
                    self.size.note_part(block.type, len(block.source))
            elif block.type == "compaction" and (name := compaction_digest(block.content)):
                self.sealed_state = name
                self.size.opaque_bytes += len(block.encrypted_content)
        self.size.scan([block.content for block in blocks])
        return History(messages)

    def _providers_tool(self) -> str:
        tools = self.field("tools", _TOOLS) or ()
        return next((tool.type for tool in tools if tool.type and tool.type != "custom"), "")

    def system_texts(self) -> list[str]:
        return texts_of(self.fields.get("system", NULL), "system")

    def history_without_reasoning(self, until: str) -> list[Any] | None:
        reasoning = [
            (index, block)
            for index, message in enumerate(self._messages)
            for block in message.blocks()
            if block.type in _REASONING
        ]
        last = next((i for i, block in reasoning[::-1] if block.reasoning_digest() == until), None)
        if last is None:
            return None
        history: list[Any] = list(decode(ARRAY, self.fields["messages"]))
        for index in {index for index, _ in reasoning if index <= last}:
            message = decode(OBJECT, history[index])
            pairs = zip(
                decode(ARRAY, message["content"]), self._messages[index].blocks(), strict=True
            )
            kept = [raw for raw, block in pairs if block.type not in _REASONING]
            history[index] = {**message, "content": kept} if kept else None
        return [message for message in history if message is not None]
