"""One request's way to one pool and its reply's way back, as bytes in and bytes out."""

import re
from codecs import BOM_UTF8
from typing import Any

import msgspec

from saar_router.policy.state import Pool
from saar_router.protocols._amendments import OUTPUT_LIMIT, Amendment
from saar_router.protocols._output_meter import OutputMeter
from saar_router.protocols._quirks.fitting import api_for, passed_body, translated_body
from saar_router.protocols._reported import ReportedUsage
from saar_router.protocols.errors import ApiError
from saar_router.protocols.pool_errors import PoolError
from saar_router.protocols.replies import REPLIES
from saar_router.protocols.requests import Request
from saar_router.protocols.requests._images import without_images
from saar_router.protocols.requests.fields import OBJECT
from saar_router.protocols.sse import _CR, EventSplitter, encode_event, event_data
from saar_router.protocols.translation import Translation
from saar_router.protocols.usage import Usage
from saar_router.resources.pool import Api

_MODEL_FIELD = re.compile(rb'"model"\s*:\s*"(?:[^"\\]|\\.)*"')
# Providers send these before they have looked at the prompt, and may refuse it right after.
_OPENING_EVENT = re.compile(rb"event: ?(?:response\.(?:created|in_progress)|message_start|ping)\s")
_ERROR_EVENT = re.compile(rb"event: ?(?:error|response\.failed)\s")
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, ApiError)


def broken_reply(cause: str) -> ApiError:
    return ApiError(502, "bad_upstream_reply", cause)


class Passage:
    path = ""
    """The pool's route, if that is not its API's own."""

    def __init__(
        self,
        request: Request,
        pool: Pool,
        *,
        foreign_until: str = "",
        echo_model: bool = False,
        takes_odd_ids: bool = False,
    ) -> None:
        """Reasoning up to the digest `foreign_until` is left out.

        With `echo_model`, the reply names the model that was asked for: Claude Code drops the
        thinking of replies that carry another name. With `takes_odd_ids`, a Messages pool gets call
        ids as they are, also those that Anthropic would refuse.
        """
        self._client_api = request.api
        self.api = self._api_for(request, pool)
        """The API that the pool is called with."""
        self.reply = REPLIES[request.api]()
        self.started = False
        """The reply has given the client something."""
        self._relays = False
        """It has started, is not translated, and stands between two events."""
        self.held_opening: list[bytes] = []
        """Events that only open the reply, which wait for one that says more."""
        self._holds_opening = self.api is not Api.CHAT
        self._failure: ApiError | None = None
        self._splitter = EventSplitter()
        self._meter = OutputMeter(self.api)
        self._context_tokens = request.context_tokens
        self._echo = request.model if echo_model else None
        self._takes_odd_ids = takes_odd_ids
        self._translation: Translation | None = None
        self._hides_usage = self.dropped_reasoning = self.dropped_images = False
        self._changes: list[str] = []
        """For the trace."""
        self._body = self._write(request, pool, foreign_until)

    def _api_for(self, request: Request, pool: Pool) -> Api:
        return api_for(request, pool.spec)

    def _write(self, request: Request, pool: Pool, foreign_until: str) -> bytes:
        spec = pool.spec
        changes: dict[str, Any] = request.output_limits(pool.context_length, self.api)
        if changes and request.max_output_tokens:
            self._changes.append(str(Amendment(OUTPUT_LIMIT, cap=next(iter(changes.values())))))
        if self.api is request.api:
            foreign_until = foreign_until or request.last_translated_reasoning
        history = request.history_without_reasoning(foreign_until) if foreign_until else None
        if history is not None:
            changes[request.history_field] = history
        self.dropped_reasoning = history is not None
        self.dropped_images = request.size.has_images and not spec.takes_images
        if self.dropped_images:
            name = request.history_field
            kept = msgspec.Raw(msgspec.json.encode(changes.get(name, request.fields[name])))
            changes[name] = without_images(kept, request.api)
        omitted = spec.external.omit_fields if spec.external else ()
        if self.api is request.api:
            usage_options = {} if "stream_options" in omitted else request.usage_options()
            self._hides_usage = bool(usage_options)
            changes |= {"model": spec.model, **usage_options}
            body, changed = passed_body(request, changes, spec, takes_odd_ids=self._takes_odd_ids)
            self._changes += changed
            return body
        # A server's own Messages and Responses place late system text for its template. Its chat
        # does not.
        is_detour = request.api in spec.apis
        self._translation = Translation(
            request.encode(changes),
            request.api,
            self.api,
            spec.model,
            system_first_only=is_detour or bool(spec.external and spec.external.system_first_only),
            omit_fields=omitted,
            profile=spec.profile,
        )
        body, self._translation.request = self._translation.request, b""
        body, changed = translated_body(request, body, self.api, spec)
        self._changes += changed
        return body

    def take_body(self) -> bytes:
        """The pool's request. It is given away, so that it is not held while the pool answers."""
        body, self._body = self._body, b""
        return body

    @property
    def usage(self) -> Usage | None:
        return self._translation.usage if self._translation else self.reply.usage

    @property
    def usage_is_whole(self) -> bool:
        """Whether the pool's final count of both the prompt and the output has come."""
        return self._reported.is_whole

    def estimated_usage(self) -> Usage:
        """What the pool has reported, with estimates for the rest."""
        output_tokens = 0 if self.usage_is_whole else self._meter.tokens()
        return self._reported.filled_in(self._context_tokens, output_tokens)

    @property
    def _reported(self) -> ReportedUsage:
        return (self._translation or self.reply).reported

    @property
    def failure(self) -> ApiError | None:
        """The error in which the reply ended."""
        if self.reply.error is None:
            return None
        return self._failure or PoolError(self.api, self.reply.error)

    def whole(self, body: bytes) -> bytes:
        """The client's body for the pool's unstreamed one."""
        body = body.removeprefix(BOM_UTF8)
        self._meter.add_body(body)
        if self._translation:
            body = self._translation.reply(body)
        try:
            self.reply.read_body(body)
            body = self.reply._mended or body
            fields = OBJECT.decode(body) if self._echo else {}
        except _UNREADABLE:
            raise broken_reply(f"The pool's reply is not {self.api} JSON.") from None
        if self.reply.error and not self.reply.response_id:
            raise PoolError(self.api, body)
        if self._echo:
            body = msgspec.json.encode({**fields, "model": self._echo})
        self.started = self.reply.ended = True
        return body

    def feed(self, chunk: bytes) -> bytes:
        """The whole events that the client gets for this piece of the pool's stream.

        Raises the pool's error if that comes before any content, so that it keeps its status.
        """
        if self._relays and _CR not in chunk and self.reply.is_routine(chunk):
            # Spelled out, since a call would cost more than the counting.
            meter = self._meter
            meter.stream_bytes += len(chunk)
            meter.latest.append(chunk)
            return chunk
        output = self._pass(self._splitter.feed(chunk))
        self._relays = self.started and not (self._translation or self._splitter.has_unfinished)
        return output

    def release_opening(self) -> bytes:
        return self._pass(self._take_opening())

    def close(self) -> bytes:
        """The last events, at the clean end of the pool's stream."""
        last = self._splitter.unfinished
        output = self._pass([last.rstrip() + b"\n\n"]) if _is_whole(event_data(last)) else b""
        if self._translation and not self.reply.ended:
            output += self._forward(self._translation.finish())
        if not (self.reply.ended or self.reply.may_end):
            error = broken_reply("The pool's stream ended before the reply did.")
            if not self.started:
                raise error
            output += self._fail(error)
        self.reply.ended = True
        return output

    def _pass(self, events: list[bytes]) -> bytes:
        if self._holds_opening:
            events = self._past_opening(events)
        self._meter.add_events(events)
        if self._translation is None:
            return self._forward(events)
        output = []
        for event in events:
            if self.reply.ended:
                break
            try:
                translated = self._translation.feed(event)
            except ApiError as error:
                if not self.started:
                    raise PoolError(self.api, event_data(event)) from error
                output.append(self._fail(error))
            else:
                whole = b"".join(translated)
                is_routine = self.started and self.reply.is_routine(whole)
                output.append(whole if is_routine else self._forward(translated))
        return b"".join(output)

    def _past_opening(self, events: list[bytes]) -> list[bytes]:
        """Nothing, until an event comes that does more than open the reply."""
        for event in events:
            if _ERROR_EVENT.match(event):
                raise PoolError(self.api, event_data(event))
            if not _OPENING_EVENT.match(event) and event_data(event):
                return self._take_opening() + events
        self.held_opening += events
        return []

    def _take_opening(self) -> list[bytes]:
        held, self.held_opening, self._holds_opening = self.held_opening, [], False
        return held

    def _fail(self, error: ApiError) -> bytes:
        self._failure = error
        self.reply.ended, self.reply.error = True, error.body(self._client_api)
        return error.event(self._client_api)

    def _forward(self, events: list[bytes]) -> bytes:
        reply, output = self.reply, []
        for event in events:
            if reply.ended:
                break
            if data := event_data(event):
                try:
                    is_usage = reply.read_event(data)
                except _UNREADABLE:
                    # The client may still understand an event that the router does not.
                    is_usage = False
                if is_usage and self._hides_usage:
                    continue
                if reply._mended:
                    event, reply._mended = encode_event(reply._mended), None
                if not self.started:
                    event = self._open(event)
            if self.started:
                output.append(event)
        return b"".join(output)

    def _open(self, event: bytes) -> bytes:
        if self.reply.error:
            raise PoolError(self.api, self.reply.error)
        self.started = True
        if self._echo:
            field = b'"model":' + msgspec.json.encode(self._echo)
            return _MODEL_FIELD.sub(lambda _: field, event, count=1)
        return event


def _is_whole(data: bytes) -> bool:
    """A server may leave the blank line off its last event."""
    try:
        return data == b"[DONE]" or bool(OBJECT.decode(data))
    except _UNREADABLE:
        return False
