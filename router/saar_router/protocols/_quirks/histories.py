"""Changes to an untranslated Messages or Responses history. Every other value keeps its bytes."""

from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from saar_router.protocols._call_ids import CallIds, fitting
from saar_router.protocols.requests.fields import ARRAY, OBJECT, decode, is_filled
from saar_router.protocols.requests.messages import _MESSAGES
from saar_router.protocols.requests.responses import _MORE_TOOLS, Item
from saar_router.protocols.translation.tools import portable


class _MoreTools(Struct):
    tools: list[Raw] = []


_ITEMS = Decoder(list[Item])
_LISTED = Decoder(_MoreTools)


def with_plain_ids(messages: Raw) -> list[Any]:
    history: list[Any] = list(decode(ARRAY, messages))
    ids = CallIds(portable)
    for index, message in enumerate(decode(_MESSAGES, messages)):
        if message.by_model() and message.calls():
            ids.next_step()
        changes: dict[int, dict[str, str]] = {}
        for place, block in enumerate(message.blocks()):
            if block.type == "tool_use" and (new := ids.of_call(block.id)) != block.id:
                changes[place] = {"id": new}
            elif block.type == "tool_result" and (
                (new := ids.of_result(block.tool_use_id)) != block.tool_use_id
            ):
                changes[place] = {"tool_use_id": new}
        if changes:
            fields = decode(OBJECT, history[index])
            blocks: list[Any] = list(decode(ARRAY, fields["content"]))
            for place, change in changes.items():
                blocks[place] = decode(OBJECT, blocks[place]) | change
            history[index] = fields | {"content": blocks}
    return history


def with_fitting_call_ids(items: Raw, pattern: str) -> list[Any]:
    fit = fitting(pattern)
    return [
        decode(OBJECT, raw) | {"call_id": fit(item.call_id)} if item.call_id else raw
        for raw, item in zip(decode(ARRAY, items), decode(_ITEMS, items), strict=True)
    ]


def with_tools_at_the_top(items: Raw, tools: Raw | None) -> dict[str, list[Raw]]:
    offered = decode(ARRAY, tools, "tools") if tools and is_filled(tools) else []
    kept = []
    for raw, item in zip(decode(ARRAY, items), decode(_ITEMS, items), strict=True):
        if item.type == _MORE_TOOLS:
            offered += decode(_LISTED, raw, "input").tools
        else:
            kept.append(raw)
    return {"input": kept, "tools": list({bytes(tool): tool for tool in offered}.values())}
