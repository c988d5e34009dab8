"""OpenAI Responses requests."""

from typing import Any, cast

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from saar_router.protocols.digest import digest
from saar_router.protocols.errors import invalid_request
from saar_router.protocols.requests.base import Request
from saar_router.protocols.requests.fields import (
    ARRAY,
    FLAG,
    NULL,
    OBJECT,
    TEXT,
    decode,
    texts_of,
)
from saar_router.protocols.requests.history import Call, Entry, History, Result
from saar_router.resources.pool import Api

_MODEL_ITEMS = ("reasoning", "item_reference", "mcp_list_tools", "mcp_approval_request")
COMPACTION_ITEMS = ("compaction", "compaction_summary")
_MORE_TOOLS = "additional_tools"
_OUTPUTS = ("function_call_output", "custom_tool_call_output")


class Item(Entry, gc=False):
    """An item of a request's input or of a reply's output."""

    type: str | None = None
    id: str | None = None
    call_id: str | None = None
    approval_request_id: str | None = None
    name: str | None = None
    content: Raw = NULL
    summary: Raw = NULL
    arguments: Raw = NULL
    input: Raw = NULL
    output: Raw = NULL
    encrypted_content: Raw = NULL
    result: Raw = NULL

    def is_reference(self) -> bool:
        return self.type == "item_reference" or (self.type is None and self.role is None)

    def by_model(self) -> bool:
        if self.role:
            return self.role == "assistant"
        return self.type is None or self.type.endswith("_call") or self.type in _MODEL_ITEMS

    def size(self) -> int:
        return len(self.content) + len(self.output)

    def texts(self) -> list[str]:
        return texts_of(self.content) if self.role else []

    def calls(self) -> list[Call]:
        call_id = self.id if self.type == "mcp_approval_request" else self.call_id
        if not call_id or not self.by_model():
            return []
        arguments = self.input if self.arguments is NULL else self.arguments
        return [Call(call_id, self.name or self.type or "", arguments)]

    def results(self) -> list[Result]:
        if not self.call_id and self.type in _OUTPUTS:
            return []  # It tells the model of an event, and answers no call.
        if self.type and self.type.endswith(("_output", "_approval_response")):
            return [Result(self.call_id or self.approval_request_id or self.id or "", self.output)]
        return []

    def seal(self) -> str | None:
        return decode(TEXT, self.encrypted_content, "encrypted_content")

    def opaque_digest(self) -> str:
        """Names a reasoning or compaction item. Clients may resend one without its id."""
        return digest(self.seal() or "".join(texts_of(self.content) or texts_of(self.summary)))


_INPUT: Decoder[str | list[Item] | None] = Decoder(str | list[Item] | None)


class ResponsesRequest(Request):
    api = Api.RESPONSES
    history_field = "input"
    _prompt_fields = ("instructions", "input", "tools")
    _limit_fields = ("max_output_tokens",)
    _effort_field = "reasoning"

    @property
    def _items(self) -> list[Item]:
        return cast(list[Item], self.history.entries)

    def _read_history(self) -> History:
        self.background = bool(self.field("background", FLAG))
        self.asks_to_store = self.field("store", FLAG) is not False
        given = self.field("input", _INPUT)
        if given is None and not self.state_ids and "prompt" not in self.fields:
            raise invalid_request("The request needs input.", "input")
        if isinstance(given, str):
            given = [Item(role="user", content=Raw(msgspec.json.encode(given)))]
        items = given or []

        self._types = types = {item.type for item in items}
        self.has_tools |= _MORE_TOOLS in types
        if not types.isdisjoint(_OUTPUTS) and any(
            item.type in _OUTPUTS for item in items if not item.call_id
        ):
            types.add("function_call_output without call_id")
        references = []
        if None in types or "item_reference" in types:
            references = [item.id for item in items if item.role is None and item.is_reference()]
        if None in references:
            raise invalid_request("Each input item needs a role, a type or an id.", "input")
        self.state_ids += filter(None, references[-1:])
        self.earlier_references += filter(None, references[:-1])
        if reasoning := [item for item in items if item.type == "reasoning"]:
            self.last_reasoning = reasoning[-1].opaque_digest()
            self.note_seals([item.seal() for item in reasoning])
        compactions = []
        if not types.isdisjoint(COMPACTION_ITEMS):
            compactions = [item for item in items if item.type in COMPACTION_ITEMS]
            self.sealed_state = compactions[-1].opaque_digest()
        self.asks_for_compaction = bool(items) and items[-1].type == "compaction_trigger"
        self.size.opaque_bytes += sum(len(i.encrypted_content) for i in reasoning + compactions)
        self.size.scan([item.content if item.role else item.output for item in items])
        for item in items:
            if item.result is not NULL and item.result != NULL:
                self.size.note_part(item.type or "", len(item.result))
        return History(items)

    def system_texts(self) -> list[str]:
        first = [item for item in self._items[:1] if item.role in ("system", "developer")]
        instructions = self.fields.get("instructions", NULL)
        return texts_of(instructions, "instructions") + [t for item in first for t in item.texts()]

    def history_without_reasoning(self, until: str) -> list[Any] | None:
        items = self._items
        places = (i for i in reversed(range(len(items))) if items[i].type == "reasoning")
        end = next((i for i in places if items[i].opaque_digest() == until), None)
        if end is None:
            return None
        while end < len(items) and items[end].by_model():
            end += 1
        raws = decode(ARRAY, self.fields["input"])
        foreign = [
            _without_id(raw) if item.type in ("message", "function_call") else raw
            for raw, item in zip(raws[:end], items, strict=False)
            if item.type != "reasoning"
        ]
        return foreign + raws[end:]


def _without_id(item: Raw) -> dict[str, Raw]:
    """OpenAI refuses an item whose id is tied to reasoning that is not there."""
    return {name: value for name, value in decode(OBJECT, item).items() if name != "id"}
