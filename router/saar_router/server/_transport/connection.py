"""One HTTP request and its response, on plain ASGI."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from starlette.types import Message, Receive, Scope, Send

from saar_router.protocols.errors import INSUFFICIENT_QUOTA, ApiError
from saar_router.protocols.sse import _KEEP_ALIVES
from saar_router.resources.pool import Api
from saar_router.server._transport.body_room import BodyRoom

Headers = Sequence[tuple[bytes, bytes]]

PEER_KEY = "saar.peer"

_JSON = (b"content-type", b"application/json")
_EVENT_STREAM = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]
_BODY_PAUSE_SECONDS = 60


class ClientGone(Exception):
    pass


@dataclass(slots=True)
class Peer:
    """What ASGI would tell of a client only for the price of a task and a timer per request."""

    is_sending: bool = False
    is_gone: bool = False
    on_hang_up: Callable[[], None] | None = None
    writable: asyncio.WriteTransport | None = None
    """Its socket, unless that is full."""
    respond_now: Callable[[int, Headers, bytes], bool] | None = None
    """Sends the current request's whole response. False when that must go through ASGI."""

    def send_now(self, events: bytes) -> bool:
        """Adds to a stream that has begun. False when that would have to wait, or is in vain."""
        transport = self.writable
        if transport is None or transport.is_closing():
            return False
        transport.write(b"%x\r\n%b\r\n" % (len(events), events))
        return True


class Connection:
    def __init__(
        self, scope: Scope, receive: Receive, send: Send, room: BodyRoom | None = None
    ) -> None:
        self.peer: Peer = scope[PEER_KEY]
        self.headers = {
            name.decode("latin-1"): value.decode(errors="backslashreplace")
            for name, value in scope["headers"]
        }
        self.extra_headers: list[tuple[bytes, bytes]] = []
        """Added to whatever response is sent."""
        self.streaming = False
        self._receive = receive
        self._send = send
        self._respond_now = self.peer.respond_now
        self._room = room
        self._held = 0

    async def read_body(self, limit: int) -> bytes:
        if self.headers.get("content-encoding", "identity").lower() != "identity":
            raise ApiError(415, "unsupported_encoding", "Send the request body uncompressed.")
        chunks: list[bytes] = []
        size, declared = 0, int(self.headers.get("content-length", 0))
        room = self._room
        if room and declared <= limit:
            room.check(declared, 0)
        while max(size, declared) <= limit:
            message = await (self._receive_in_time() if self.peer.is_sending else self._receive())
            if message["type"] == "http.disconnect":
                raise ClientGone
            chunks.append(message["body"])
            size += len(chunks[-1])
            if size > limit:
                break
            if room:
                # Only what has come is counted, so that a head alone can take no room.
                room.check(size, self._held)
                room.held += size - self._held
                self._held = size
            if not message.get("more_body"):
                return b"".join(chunks)
        raise ApiError(413, "request_too_large", f"The request body exceeds {limit:,} bytes.")

    def release_body(self) -> None:
        if self._room:
            self._room.held -= self._held
            self._held = 0

    async def _receive_in_time(self) -> Message:
        try:
            async with asyncio.timeout(_BODY_PAUSE_SECONDS):
                return await self._receive()
        except TimeoutError:
            raise ApiError(408, "request_timeout", "The request body stopped coming.") from None

    async def respond(self, status: int, body: bytes, headers: Headers = ()) -> None:
        length = (b"content-length", b"%d" % len(body))
        headers = [_JSON, length, *headers]
        if self._respond_now and self._respond_now(status, headers + self.extra_headers, body):
            return
        await self._start(status, headers)
        await self._send({"type": "http.response.body", "body": body})

    async def refuse(self, api: Api, error: ApiError) -> None:
        if self.streaming:
            await self.stream(error.event(api), last=True)
            return
        headers = [(b"retry-after", error.retry_after.encode())] if error.retry_after else []
        if error.code == INSUFFICIENT_QUOTA:
            headers.append((b"x-should-retry", b"false"))
        if error.status == 401:
            headers.append((b"www-authenticate", b"Bearer"))
        await self.respond(error.status, error.body(api), headers)

    async def stream(self, events: bytes, *, last: bool = False) -> None:
        # After the first event no retry can follow, and the turn has let its body go.
        if self._held and events not in _KEEP_ALIVES:
            self.release_body()
        if not self.streaming:
            self.streaming = True
            await self._start(200, _EVENT_STREAM)
        await self._send({"type": "http.response.body", "body": events, "more_body": not last})

    async def _start(self, status: int, headers: Headers) -> None:
        headers = [*headers, *self.extra_headers]
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
