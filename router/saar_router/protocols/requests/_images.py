"""Where a history holds images, and the history with a note in the place of each."""

from typing import Any

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from saar_router.protocols.requests.fields import ARRAY, NULL, OBJECT, _not_json, decode
from saar_router.resources.pool import Api

IMAGE_NOTE = "[An image was left out here, because this model cannot see images.]"
IMAGE_TYPES = ("image", "image_url", "input_image", "computer_screenshot", "image_generation_call")
CONTENT_LEVELS = 5
"""The deepest image of any API is in the source of a document that a server tool fetched."""

_ARRAY_START, _OBJECT_START = b"[{"


class Node(msgspec.Struct, gc=False):
    """A message, an item, a part or a document's source, as far as it can lead to an image."""

    type: str | None = None
    content: Raw = NULL
    output: Raw = NULL
    source: Raw = NULL
    result: Raw = NULL
    image_url: Raw = NULL

    @property
    def kind(self) -> str:
        # vLLM takes an image without a type.
        return self.type or ("" if self.image_url is NULL else "image_url")


_NODE = Decoder(Node)
_NO_NODE = Node()


def members_of(content: Raw) -> list[Raw]:
    first = memoryview(content)[0]
    if first == _ARRAY_START:
        return decode(ARRAY, content)
    return [content] if first == _OBJECT_START else []


def read_node(raw: Raw) -> Node:
    try:
        return _NODE.decode(raw)
    except msgspec.ValidationError:
        return _NO_NODE  # A tool's output may be any JSON.
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _not_json(error) from None


def without_images(history: Raw, api: Api) -> list[Any]:
    """Whatever holds no image keeps its bytes, and the note is always the same."""
    note = {"type": "input_text" if api is Api.RESPONSES else "text", "text": IMAGE_NOTE}
    entries: list[Any] = []
    for raw in members_of(history):
        entry = read_node(raw)
        # These two have no form that holds text, so the note is a message of its own.
        if entry.type == "image_generation_call" and entry.result != NULL:
            entries.append({"type": "message", "role": "assistant", "content": IMAGE_NOTE})
        elif entry.type == "computer_call_output":
            entries.append({**decode(OBJECT, raw), "output": {"type": "computer_screenshot"}})
            entries.append({"type": "message", "role": "user", "content": [note]})
        else:
            entries.append(_within(raw, entry, note, CONTENT_LEVELS + 1))
    return entries


def _within(raw: Raw, node: Node, note: dict[str, str], levels: int) -> Any:
    changes = {}
    for name in ("content", "output", "source") if levels else ():
        content: Raw = getattr(node, name)
        members = members_of(content)
        replaced = [_replaced(member, note, levels - 1) for member in members]
        if any(new is not old for new, old in zip(replaced, members, strict=True)):
            changes[name] = replaced[0] if members[0] is content else replaced
    return {**decode(OBJECT, raw), **changes} if changes else raw


def _replaced(raw: Raw, note: dict[str, str], levels: int) -> Any:
    node = read_node(raw)
    if node.kind not in IMAGE_TYPES:
        return _within(raw, node, note, levels)
    # Anthropic caches up to such a mark.
    mark = decode(OBJECT, raw).get("cache_control")
    return note if mark is None else {**note, "cache_control": mark}
