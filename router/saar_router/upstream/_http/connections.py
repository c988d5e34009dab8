"""Plain connections to the pools, kept open between requests."""

import asyncio
import socket
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple, cast

import aiohappyeyeballs

from saar_router.upstream._http.plain_response import PlainResponse
from saar_router.upstream._http.response import ConnectionFault
from saar_router.upstream._http.sockets import kept_alive_socket

# vLLM closes an idle connection after 5 s, and reusing one then would race the close.
IDLE_SECONDS = 3
_NEXT_ADDRESS_SECONDS = 0.25


class Unreachable(ConnectionFault):
    """Nothing was sent."""


class StaleConnection(ConnectionFault):
    """The pool closed a kept connection just as it was used again. A new one may well work."""


class Origin(NamedTuple):
    host: str
    port: int


class Link(asyncio.Protocol):
    """One connection, which carries one request at a time."""

    def __init__(self, on_idle: Callable[["Link"], None]) -> None:
        self.idle_since = 0.0
        self._on_idle = on_idle
        self._response: PlainResponse | None = None

    def send(self, head: bytes, body: bytes) -> PlainResponse:
        if self.transport.is_closing():
            raise ConnectionFault("the connection closed early")
        self._response = PlainResponse(self.transport, self._release)
        self.transport.writelines((head, body))
        return self._response

    def _release(self, reusable: bool) -> None:
        self._response = None
        if reusable:
            self.idle_since = time.monotonic()
            self._on_idle(self)
        else:
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._response:
            self._response.feed(data)
        else:
            self.transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        if self._response:
            self._response.feed_end(error)


class Connections:
    def __init__(self, connect_seconds: float) -> None:
        self._connect_seconds = connect_seconds
        self._loop = asyncio.get_running_loop()
        self._idle = defaultdict[Origin, deque[Link]](deque)
        """The longest idle come first."""
        self._sweeper = self._loop.call_later(IDLE_SECONDS, self._sweep)

    def take_idle(self, origin: Origin) -> Link | None:
        idle, expired = self._idle.get(origin), time.monotonic() - IDLE_SECONDS
        while idle and idle[-1].idle_since > expired:
            if not (link := idle.pop()).transport.is_closing():
                return link
        return None

    def drop_idle(self, origin: Origin) -> None:
        for link in self._idle.pop(origin, ()):
            link.transport.abort()

    async def open(self, origin: Origin) -> Link:
        host, port = origin.host, origin.port
        try:
            async with asyncio.timeout(self._connect_seconds):
                addresses = await self._loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
                connected = await aiohappyeyeballs.start_connection(
                    addresses,
                    happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS,
                    socket_factory=kept_alive_socket,
                )
                _, link = await self._loop.create_connection(
                    lambda: Link(lambda link: self._idle[origin].append(link)), sock=connected
                )
        except (OSError, UnicodeError) as error:
            raise Unreachable(str(error) or "no answer in time") from None
        return link

    def _sweep(self) -> None:
        self._close_idle(before=time.monotonic() - IDLE_SECONDS)
        self._sweeper = self._loop.call_later(IDLE_SECONDS, self._sweep)

    def _close_idle(self, before: float) -> None:
        for origin, idle in list(self._idle.items()):
            while idle and idle[0].idle_since <= before:
                idle.popleft().transport.abort()
            if not idle:
                del self._idle[origin]

    def close(self) -> None:
        self._sweeper.cancel()
        self._close_idle(before=time.monotonic())
