"""Writes a Messages reply, whole or as events."""

import msgspec

from saar_router.protocols.sse import encode_event
from saar_router.protocols.translation import form
from saar_router.protocols.translation.form import Stop
from saar_router.protocols.translation.tools import arguments_object, origins
from saar_router.protocols.translation.wire import Json, named_event, new_id, present
from saar_router.protocols.usage import Usage

_STOP_REASONS = {
    Stop.END: "end_turn",
    Stop.TOOLS: "tool_use",
    Stop.LENGTH: "max_tokens",
    Stop.FILTERED: "refusal",
}
_DELTAS = {
    form.Text: ("text_delta", "text"),
    form.Refusal: ("text_delta", "text"),
    form.Reasoning: ("thinking_delta", "thinking"),
    form.ToolCall: ("input_json_delta", "partial_json"),
}
# Nearly every event is one of these.
_DELTA_EVENT = encode_event(
    b'{"type":"content_block_delta","index":%d,"delta":%b}', "content_block_delta"
)


class ReplyWriter:
    def __init__(self, request: form.Request, model: str) -> None:
        self._id = new_id("msg_")
        # On resuming, Claude Code discards the thinking of replies that name another model.
        self._model = request.model or model
        self._stop_sequences = request.stop
        self._origins = origins(request.tools)
        self._index = -1

    def body(self, reply: form.Reply) -> Json:
        return {
            "id": self._id,
            "type": "message",
            "role": "assistant",
            "model": self._model,
            "content": [self._whole(block) for block in reply.blocks],
            **self._stop(reply),
            "usage": _usage(reply),
        }

    def start(self) -> list[bytes]:
        return [named_event("message_start", message=self.body(form.Reply()))]

    def write(self, event: form.Event) -> list[bytes]:
        block = event.block
        if isinstance(event, form.Delta):
            return [self._delta(*_DELTAS[type(block)], event.text)]
        if isinstance(event, form.Opened):
            self._index += 1
            empty = self._empty(block)
            return [named_event("content_block_start", index=self._index, content_block=empty)]
        stop = named_event("content_block_stop", index=self._index)
        if isinstance(block, form.Reasoning) and block.seal:
            return [self._delta("signature_delta", "signature", block.seal.pack()), stop]
        return [stop]

    def end(self, reply: form.Reply) -> list[bytes]:
        delta = named_event("message_delta", delta=self._stop(reply), usage=_usage(reply))
        return [delta, named_event("message_stop")]

    def _delta(self, kind: str, field: str, text: str) -> bytes:
        return _DELTA_EVENT % (self._index, msgspec.json.encode({"type": kind, field: text}))

    def _stop(self, reply: form.Reply) -> Json:
        if reply.stop is Stop.END:
            if any(isinstance(block, form.Refusal) for block in reply.blocks):
                return {"stop_reason": "refusal", "stop_sequence": None}
            if reply.stop_sequence in self._stop_sequences:
                return {"stop_reason": "stop_sequence", "stop_sequence": reply.stop_sequence}
        return {"stop_reason": reply.stop and _STOP_REASONS[reply.stop], "stop_sequence": None}

    def _empty(self, block: form.Block) -> Json:
        match block:
            case form.ToolCall(call_id, name):
                name = self._origins[name].name if name in self._origins else name
                return {"type": "tool_use", "id": call_id, "name": name, "input": {}}
            case form.Reasoning():
                return {"type": "thinking", "thinking": "", "signature": ""}
            case _:
                return {"type": "text", "text": ""}

    def _whole(self, block: form.Block) -> Json:
        empty = self._empty(block)
        match block:
            case form.ToolCall(arguments=arguments):
                return empty | {"input": arguments_object(arguments)}
            case form.Reasoning(text, seal):
                return empty | {"thinking": text, "signature": seal.pack() if seal else ""}
            case _:
                return empty | {"text": block.text}


def _usage(reply: form.Reply) -> Json:
    usage = reply.usage or Usage()
    read, written = usage.cached_tokens or 0, usage.cache_creation_tokens
    thinking = reply.reasoning_tokens
    return present(
        input_tokens=max(0, usage.prompt_tokens - read - written),
        cache_read_input_tokens=read,
        cache_creation_input_tokens=written,
        output_tokens=usage.completion_tokens,
        output_tokens_details={"thinking_tokens": thinking} if thinking else None,
    )
