"""Reads a Responses reply. A whole one is read as items that are done without any delta."""

import msgspec
from msgspec import Raw, Struct

from saar_router.protocols._call_stream import Function
from saar_router.protocols.translation.builder import Draft, ReplyBuilder
from saar_router.protocols.translation.form import Reasoning, Stop, ToolCall
from saar_router.protocols.translation.seal import Seal
from saar_router.protocols.translation.wire import bad_reply, joined, upstream_error

_Key = int | str | None


class _Part(Struct):
    text: str | None = None
    refusal: str | None = None


class _Item(Struct):
    type: str
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Raw = Raw(b"null")
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None


class _Incomplete(Struct):
    reason: str | None = None


class _Response(Struct):
    status: str | None = None
    output: list[_Item] | None = None
    incomplete_details: _Incomplete | None = None
    usage: Raw = Raw()
    error: object = None


class _Event(Struct):
    type: str = ""
    output_index: int | None = None
    item_id: str | None = None
    summary_index: int = 0
    delta: str = ""
    arguments: Raw = Raw(b"null")
    item: _Item | None = None
    response: _Response | None = None
    error: object = None
    code: str | int | None = None
    message: str | None = None

    def key(self) -> _Key:
        """llama.cpp sends no index."""
        if self.output_index is not None:
            return self.output_index
        return self.item.id or self.item.call_id if self.item else self.item_id


_decode_event = msgspec.json.Decoder(_Event).decode


class ReplyReader:
    def __init__(self, builder: ReplyBuilder) -> None:
        self._builder = builder
        self._drafts: dict[_Key, Draft] = {}
        self._streamed: set[_Key] = set()
        self._call_keys: list[_Key] = []
        self._summary: tuple[_Key, int] | None = None

    def read_body(self, body: bytes) -> None:
        response = msgspec.json.decode(body, type=_Response)
        if response.error or response.output is not None:
            self._finish(response, response.status)

    def read_event(self, data: bytes) -> None:
        if data == b"[DONE]":
            return
        event = _decode_event(data)
        if event.error or event.type == "error":
            raise upstream_error(event.error or {"message": event.message, "code": event.code})
        match event.type.removeprefix("response."):
            case "output_item.added" if event.item:
                self._add(event.key(), event.item)
            case "output_item.done" if event.item:
                self._complete(event.key(), event.item)
            case "completed" | "incomplete" | "failed" as status if event.response:
                # vLLM names the event `completed` even when the response is not.
                given = event.response.status if status == "completed" else status
                self._finish(event.response, given)
            case "function_call_arguments.done" if event.key() not in self._streamed:
                event.delta = Function(arguments=event.arguments).text()
                if event.delta:
                    self._continue(event.type, event)
            case kind if event.delta:
                self._continue(kind, event)

    def _add(self, key: _Key, item: _Item) -> None:
        if item.type == "function_call":
            self._drafts[key] = self._builder.call(item.call_id, item.name or "")
            self._call_keys.append(key)
        elif item.type == "reasoning":
            self._drafts[key] = self._builder.reasoning("summary", item_id=item.id or "")
        elif item.type != "message":
            raise bad_reply(f"an item of type `{item.type}` cannot be translated.")

    def _continue(self, kind: str, event: _Event) -> None:
        key, builder = event.key(), self._builder
        if kind == "output_text.delta":
            builder.text(event.delta)
        elif kind == "refusal.delta":
            builder.refusal(event.delta)
        elif draft := self._drafts.get(key):
            if kind == "reasoning_text.delta" and (seal := _seal(draft)):
                seal.field = "content"
            if event.summary_index and (key, event.summary_index) != self._summary:
                self._summary = key, event.summary_index
                builder.append(draft, "\n\n")
            builder.append(draft, event.delta)
        else:
            return
        self._streamed.add(key)

    def _complete(self, key: _Key, item: _Item) -> None:
        builder, streamed = self._builder, key in self._streamed
        self._streamed.add(key)
        if key not in self._drafts:
            self._add(key, item)
        draft = self._drafts.get(key)
        if draft is None:
            for part in () if streamed else item.content or ():
                builder.text(part.text or "")
                builder.refusal(part.refusal or "")
            return
        if seal := _seal(draft):
            seal.secret = item.encrypted_content or ""
            seal.field = "content" if item.content else seal.field
        if isinstance(call := draft.block, ToolCall) and not draft.opened:
            call.id, call.name = call.id or item.call_id or "", call.name or item.name or ""
        if not streamed:
            thought = joined(part.text or "" for part in item.content or item.summary or ())
            builder.append(draft, Function(arguments=item.arguments).text() or thought)
        builder.end(draft)

    def _complete_the_rest(self, output: list[_Item]) -> None:
        """Some servers give a call whole only in their last event."""
        if not self._streamed:
            for index, item in enumerate(output):
                self._complete(index, item)
            return
        # They are matched by their order, since some servers give them new ids there.
        keys = list(self._call_keys)
        for number, item in enumerate(item for item in output if item.type == "function_call"):
            self._complete(keys[number] if number < len(keys) else f"call {number}", item)

    def _finish(self, response: _Response, status: str | None) -> None:
        self._builder._openai_usage(response.usage, final=True)
        if response.error or status not in (None, "completed", "incomplete"):
            raise upstream_error(
                response.error or f"The pool's response has the status `{status}`."
            )
        self._complete_the_rest(response.output or [])
        stop = Stop.END
        if status == "incomplete":
            filtered = response.incomplete_details == _Incomplete("content_filter")
            stop = Stop.FILTERED if filtered else Stop.LENGTH
        self._builder.stop(stop)
        self._builder.complete = True


def _seal(draft: Draft) -> Seal | None:
    return draft.block.seal if isinstance(draft.block, Reasoning) else None
