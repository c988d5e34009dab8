"""Translation among the three APIs, for a pool that lacks the one that the client speaks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import msgspec

from saar_router.protocols._reported import ReportedUsage
from saar_router.protocols.errors import invalid_request
from saar_router.protocols.sse import event_data
from saar_router.protocols.translation import chat, messages, responses
from saar_router.protocols.translation.builder import ReplyBuilder
from saar_router.protocols.translation.form import Event, Reply, Request
from saar_router.protocols.translation.transcript import (
    drop_foreign_reasoning,
    late_system_text_as_user,
)
from saar_router.protocols.translation.wire import Json, bad_reply
from saar_router.protocols.usage import Usage
from saar_router.resources.pool import Api

__all__ = ["Translation"]


class _ReplyReader(Protocol):
    def read_body(self, body: bytes) -> None: ...
    def read_event(self, data: bytes) -> None: ...


class _ReplyWriter(Protocol):
    def start(self) -> list[bytes]: ...
    def write(self, event: Event) -> list[bytes]: ...
    def end(self, reply: Reply) -> list[bytes]: ...
    def body(self, reply: Reply) -> Json: ...


class _Dialect(NamedTuple):
    read_request: Callable[[bytes], Request]
    write_request: Callable[[Request], Json]
    reply_reader: Callable[[ReplyBuilder], _ReplyReader]
    reply_writer: Callable[[Request, str], _ReplyWriter]


_DIALECTS = {
    api: _Dialect(module.read_request, module.write_request, module.ReplyReader, module.ReplyWriter)
    for api, module in ((Api.CHAT, chat), (Api.MESSAGES, messages), (Api.RESPONSES, responses))
}
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Translation:
    """One request and its reply. Every method raises ApiError for what it cannot carry."""

    def __init__(
        self,
        body: bytes,
        client: Api,
        pool: Api,
        model: str,
        *,
        system_first_only: bool = False,
        omit_fields: Sequence[str] = (),
    ) -> None:
        issuer = f"{pool.value} {model}"
        try:
            request = _DIALECTS[client].read_request(body)
            drop_foreign_reasoning(request.turns, issuer)
            if system_first_only:
                request.turns = late_system_text_as_user(request.turns)
            upstream = {"model": model, **_DIALECTS[pool].write_request(request), **request.options}
            for field in omit_fields:
                upstream.pop(field, None)
            self.request = msgspec.json.encode(upstream)
        except _UNREADABLE as error:
            raise invalid_request(f"The request cannot be read: {error}") from None
        self._builder = ReplyBuilder(issuer, request.call_ids())
        self._reader = _DIALECTS[pool].reply_reader(self._builder)
        self._writer = _DIALECTS[client].reply_writer(request, model)
        self._started = False
        self._ended = False

    @property
    def usage(self) -> Usage | None:
        return self._builder.reply.usage

    @property
    def reported(self) -> ReportedUsage:
        return self._builder.reported

    def reply(self, upstream_body: bytes) -> bytes:
        try:
            self._reader.read_body(upstream_body)
        except _UNREADABLE as error:
            raise bad_reply(str(error)) from None
        if self._builder.reply.stop is None:
            raise bad_reply("it holds no answer.")
        return msgspec.json.encode(self._writer.body(self._builder.reply))

    def feed(self, event: bytes) -> list[bytes]:
        """The client's events for one whole event of the pool."""
        data = event_data(event)
        if not data or self._ended:
            return []
        try:
            self._reader.read_event(data)
        except _UNREADABLE as error:
            raise bad_reply(str(error)) from None
        events = [] if self._started else self._writer.start()
        self._started = True
        for built in self._builder.take_events():
            events += self._writer.write(built)
        return events + self.finish() if self._builder.complete else events

    def finish(self) -> list[bytes]:
        """The closing events that are still due. None when the pool gave no reason to stop."""
        if self._ended or self._builder.reply.stop is None:
            return []
        self._ended = True
        return self._writer.end(self._builder.reply)
