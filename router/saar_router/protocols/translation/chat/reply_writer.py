"""Writes a chat completion, whole or in chunks."""

import time

import msgspec

from saar_router.protocols.sse import encode_event
from saar_router.protocols.translation import form, tools
from saar_router.protocols.translation.form import Stop
from saar_router.protocols.translation.wire import Json, new_id, present
from saar_router.protocols.usage import Usage

_FINISH_REASONS = {
    Stop.END: "stop",
    Stop.TOOLS: "tool_calls",
    Stop.LENGTH: "length",
    Stop.FILTERED: "content_filter",
}
_FIELDS = {form.Text: "content", form.Refusal: "refusal", form.Reasoning: "reasoning_content"}


class ReplyWriter:
    def __init__(self, request: form.Request, model: str) -> None:
        self._head = {"id": new_id("chatcmpl-"), "created": int(time.time()), "model": model}
        self._stream_usage = request.stream_usage
        self._origins = tools.origins(request.tools)
        self._custom = {name for name, origin in self._origins.items() if origin.custom}
        self._calls = 0
        self._details = 0

    def body(self, reply: form.Reply) -> Json:
        message: Json = {"role": "assistant", "content": None, "refusal": None}
        texts: dict[str, list[str]] = {}
        for block in reply.blocks:
            if isinstance(block, form.ToolCall):
                message.setdefault("tool_calls", []).append(self._call(block, block.arguments))
                continue
            if block.text:
                texts.setdefault(_FIELDS[type(block)], []).append(block.text)
            if detail := self._detail(block):
                message.setdefault("reasoning_details", []).append(detail)
        message |= {field: "".join(pieces) for field, pieces in texts.items()}
        if not reply.blocks:
            message["content"] = ""
        choice = {"index": 0, "message": message, "logprobs": None} | _finish(reply)
        usage = reply.usage and _usage(reply.usage, reply.reasoning_tokens)
        return self._head | present(object="chat.completion", choices=[choice], usage=usage)

    def start(self) -> list[bytes]:
        return [self._delta(role="assistant")]

    def write(self, event: form.Event) -> list[bytes]:
        block = event.block
        if isinstance(block, form.ToolCall):
            call = self._call_fragment(event, block)
            return [self._delta(tool_calls=[{"index": self._calls - 1} | call])] if call else []
        if isinstance(event, form.Delta):
            return [self._delta(**{_FIELDS[type(block)]: event.text})]
        if isinstance(event, form.Closed) and (detail := self._detail(block)):
            return [self._delta(reasoning_details=[detail])]
        return []

    def end(self, reply: form.Reply) -> list[bytes]:
        delta = {} if reply.blocks else {"content": ""}
        events = [self._chunk(choices=[{"index": 0, "delta": delta} | _finish(reply)])]
        if self._stream_usage and reply.usage:
            usage = _usage(reply.usage, reply.reasoning_tokens)
            events.append(self._chunk(choices=[], usage=usage))
        return [*events, encode_event(b"[DONE]")]

    def _call_fragment(self, event: form.Event, call: form.ToolCall) -> Json | None:
        # A custom tool's input can be taken out of its JSON wrapping only when that is whole.
        custom = call.name in self._custom
        match event:
            case form.Opened():
                self._calls += 1
                return self._call(call, "")
            case form.Delta(text=text) if not custom:
                return {"function": {"arguments": text}}
            case form.Closed() if custom:
                return {"custom": {"input": tools.custom_input(call.arguments)}}
        return None

    def _call(self, call: form.ToolCall, arguments: str) -> Json:
        name = self._origins[call.name].name if call.name in self._origins else call.name
        if call.name in self._custom:
            custom = {"name": name, "input": tools.custom_input(arguments)}
            return {"id": call.id, "type": "custom", "custom": custom}
        function = {"name": name, "arguments": arguments}
        return {"id": call.id, "type": "function", "function": function}

    def _detail(self, block: form.Block) -> Json | None:
        """Chat has no field for a signature. Some clients resend this one, OpenRouter's."""
        if not isinstance(block, form.Reasoning) or block.seal is None:
            return None
        self._details += 1
        return {
            "type": "reasoning.text",
            "index": self._details - 1,
            "text": block.text,
            "signature": block.seal.pack(),
        }

    def _delta(self, **delta: object) -> bytes:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": None}])

    def _chunk(self, **fields: object) -> bytes:
        chunk = {**self._head, "object": "chat.completion.chunk", **fields}
        return encode_event(msgspec.json.encode(chunk))


def _finish(reply: form.Reply) -> Json:
    return {"finish_reason": reply.stop and _FINISH_REASONS[reply.stop]}


def _usage(usage: Usage, reasoning_tokens: int) -> Json:
    cache = present(
        cached_tokens=usage.cached_tokens, cache_write_tokens=usage.cache_creation_tokens or None
    )
    return present(
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.completion_tokens,
        total_tokens=usage.prompt_tokens + usage.completion_tokens,
        prompt_tokens_details=cache or None,
        completion_tokens_details={"reasoning_tokens": reasoning_tokens},
    )
