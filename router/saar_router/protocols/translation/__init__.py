"""Translation among the three APIs, for a pool that lacks the one that the client speaks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import msgspec

from saar_router.protocols._reported import ReportedUsage
from saar_router.protocols.errors import invalid_request
from saar_router.protocols.sse import event_data
from saar_router.protocols.translation import chat, messages, responses
from saar_router.protocols.translation._fitting import Target, fit, stops_for_the_pool
from saar_router.protocols.translation.builder import ReplyBuilder
from saar_router.protocols.translation.form import Event, Reply, Request
from saar_router.protocols.translation.messages._breakpoints import mark_for_caching
from saar_router.protocols.translation.wire import Json, bad_reply
from saar_router.protocols.usage import Usage
from saar_router.resources._providers import NO_PROFILE, Profile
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
        profile: Profile = NO_PROFILE,
    ) -> None:
        target = Target(pool, model, profile, system_first_only, omit_fields)
        try:
            request = _DIALECTS[client].read_request(body)
            fit(request, target)
            stops = [sequence for sequence in request.stop if sequence]
            sent_stops = stops_for_the_pool(stops, target)
            self.request = _written(msgspec.structs.replace(request, stop=sent_stops), target)
        except _UNREADABLE as error:
            raise invalid_request(f"The request cannot be read: {error}") from None
        own_stops = list(set(stops).difference(sent_stops))
        self._builder = ReplyBuilder(target.issuer, request.call_ids(), own_stops)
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
        events += self._built_events()
        return events + self.finish() if self._builder.complete else events

    def finish(self) -> list[bytes]:
        """The closing events that are still due. None when the pool gave no reason to stop."""
        if self._ended or self._builder.reply.stop is None:
            return []
        self._ended = True
        self._builder.stop(self._builder.reply.stop)
        return self._built_events() + self._writer.end(self._builder.reply)

    def _built_events(self) -> list[bytes]:
        return [sent for built in self._builder.take_events() for sent in self._writer.write(built)]


def _written(request: Request, target: Target) -> bytes:
    body = {"model": target.model, **_DIALECTS[target.api].write_request(request)}
    if target.api is Api.MESSAGES and "cache_control" not in target.omit_fields:
        mark_for_caching(body)
    elif target.is_claude and target.profile.caches_claude_on_request:
        body["cache_control"] = {"type": "ephemeral"}
    if target.cannot_reason:
        body.pop("include", None)
    body |= request.options
    if target.api is Api.MESSAGES and body.get("thinking", {}).get("type") == "adaptive":
        # Messages refuses these while the model thinks.
        for field in ("temperature", "top_p", "top_k"):
            body.pop(field, None)
    for field in target.omit_fields:
        body.pop(field, None)
    return msgspec.json.encode(body)
