"""Chat requests and streams, as small as they can be and still be true to a router.

Prompts that share tokens share text. The last message names its turn, and the replica looks the
turn up instead of tokenising.
"""

from dataclasses import dataclass
from typing import Any

import msgspec

from benchmarks.fleet.engine import Request
from benchmarks.fleet.scale import scaled_tokens
from benchmarks.fleet.workload import SHARED, Step

MODEL = "auto"
DONE = b"data: [DONE]\n\n"
_BYTES_PER_TOKEN = 4
_MARK = "[turn "
# Traces count prefixes in whole blocks, so a prompt that only grew seems to lose its last tokens.
_ROUNDING_TOKENS = 256
_FILLER = "the quick brown fox jumps over a lazy dog, "
_TOOL = {"type": "function", "function": {"name": "run", "parameters": {"type": "object"}}}
_encode = msgspec.json.encode


def _text(length: int) -> str:
    return (_FILLER * (length // len(_FILLER) + 1))[: max(length, 0)]


def _size(tokens: int) -> int:
    return scaled_tokens(tokens) * _BYTES_PER_TOKEN


_OPTIONS = {"model": MODEL, "stream": True, "stream_options": {"include_usage": True}}
_SYSTEM = {"role": "system", "content": _text(_size(SHARED.tokens) - 250)}
_HEAD = _encode(_OPTIONS | {"tools": [_TOOL], "messages": [_SYSTEM]}).removesuffix(b"]}")


def ticket_of(body: bytes) -> int:
    start = body.rindex(_MARK.encode()) + len(_MARK)
    return int(body[start : body.index(b"]", start)])


def _reply(ticket: int, calls_tool: bool) -> dict[str, Any]:
    if not calls_tool:
        return {"content": "Done."}
    function = {"name": "run", "arguments": "{}"}
    return {"tool_calls": [{"id": f"call_{ticket}", "type": "function", "function": function}]}


@dataclass
class _Exchange:
    """A reply, and the message that answers it."""

    reply: bytes
    message: dict[str, str]
    start: int
    end: int

    def __post_init__(self) -> None:
        self.encoded = b"%b,%b" % (self.reply, _encode(self.message))

    def cut(self, end: int) -> "_Exchange":
        text = self.message["content"]
        kept = text[: len(text) * (end - self.start) // (self.end - self.start)]
        return _Exchange(self.reply, self.message | {"content": kept}, self.start, end)


class Conversation:
    def __init__(self) -> None:
        self._history: list[_Exchange] = []
        self._last_ticket = 0

    def next_body(self, step: Step, ticket: int) -> bytes:
        history = self._history
        if history and history[-1].end > step.prefix_tokens + _ROUNDING_TOKENS:
            history[:] = [exchange for exchange in history if exchange.start < step.prefix_tokens]
            if history and history[-1].end > step.prefix_tokens:
                history[-1] = history[-1].cut(step.prefix_tokens)
        reply, message = b"", {"role": "user"}
        if history or step.answers_call:
            reply = b"," + _encode(
                {"role": "assistant", **_reply(self._last_ticket, step.answers_call)}
            )
        if step.answers_call:
            message = {"role": "tool", "tool_call_id": f"call_{self._last_ticket}"}
        earlier = b"".join([_HEAD, *(exchange.encoded for exchange in history)])
        message["content"] = f"{_MARK}{ticket}] "
        room = _size(step.prompt_tokens) - len(earlier) - len(reply) - len(_encode(message))
        message["content"] += _text(room)
        start = history[-1].end if history else SHARED.tokens
        history.append(_Exchange(reply, message, start, step.prompt_tokens))
        self._last_ticket = ticket
        return earlier + history[-1].encoded + b"]}"


def _event(ticket: int, choices: list[Any], **more: Any) -> bytes:
    head = {"id": f"chatcmpl-{ticket}", "object": "chat.completion.chunk", "created": 1790000000}
    return b"data: %b\n\n" % _encode(head | {"model": MODEL, "choices": choices, **more})


def first_event(ticket: int) -> bytes:
    delta = {"role": "assistant", "content": ""}
    return _event(ticket, [{"index": 0, "delta": delta, "finish_reason": None}])


def last_events(ticket: int, request: Request, calls_tool: bool) -> bytes:
    delta = _reply(ticket, calls_tool)
    for index, call in enumerate(delta.get("tool_calls", ())):
        call["index"] = index
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if calls_tool else "stop"}
    prompt, output = scaled_tokens(request.prompt_tokens), scaled_tokens(request.output_tokens)
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": output,
        "total_tokens": prompt + output,
        "prompt_tokens_details": {"cached_tokens": scaled_tokens(request.cached_tokens)},
    }
    return _event(ticket, [choice]) + _event(ticket, [], usage=usage) + DONE
