"""Where a Messages request asks for caching, which that API does only on request.

A breakpoint stores the prompt up to its block. It finds a stored prompt only within the 20 blocks
before it, and a request may have four.
"""

import msgspec

from saar_router.protocols.translation.wire import Json

_MARK = {"type": "ephemeral"}
_LEAST_CACHED_BYTES = 4096
"""About 1,024 tokens, the least that most models cache."""


def mark_for_caching(body: Json) -> None:
    messages = body["messages"]
    opening_bytes = len(msgspec.json.encode([body.get("tools"), body.get("system")]))
    if opening_bytes >= _LEAST_CACHED_BYTES:
        # Every session of one agent shares this part.
        if "system" in body:
            body["system"] = [{"type": "text", "text": body["system"]}]
        (body.get("system") or body["tools"])[-1]["cache_control"] = _MARK
    elif not _has_bytes(messages, _LEAST_CACHED_BYTES - opening_bytes):
        # The pool then places one itself. The prompt may hold images given by their address.
        body["cache_control"] = _MARK
        return
    # Each request of the session ended in one of these.
    endings = [message["content"] for message in messages if message["role"] == "user"]
    # Older models forget a tool loop's thinking at the user's next words, and only what precedes
    # that loop still matches. A session that comes back from another pool left at such words too.
    worded = [blocks for blocks in endings[:-2] if blocks[0]["type"] != "tool_result"]
    # The last request's end is found however many blocks the turn has added.
    for blocks in worded[-1:] + endings[-2:]:
        blocks[-1]["cache_control"] = _MARK


def _has_bytes(messages: list[Json], wanted: int) -> bool:
    for message in messages:
        wanted -= len(msgspec.json.encode(message))
        if wanted <= 0:
            return True
    return False
