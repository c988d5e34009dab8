"""uvicorn's HTTP protocol, with limits on a client and news of it, and without upgrades.

uvicorn has none of the limits. `Peer` and `on_body` are written by hand since they pay: see
"Written by hand" in docs/measurements/performance.md.
"""

import asyncio
from functools import partial
from itertools import chain
from typing import Any, ClassVar

import httptools
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT
from uvicorn.protocols.http.httptools_impl import (
    HEADER_VALUE_RE,
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from saar_router.server._transport.connection import PEER_KEY, Headers, Peer

MAX_HEAD_BYTES = 2**18


class ClientProtocol(HttpToolsProtocol):
    stall_seconds: ClassVar[float]
    """A client that reads nothing for this long has hung up. Else its pool would seem silent."""

    _head_bytes = 0
    _stall: asyncio.TimerHandle | None = None
    _head_deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._peer = Peer(writable=transport)
        self._await_head()

    def data_received(self, data: bytes) -> None:
        # Headers are gathered before the API key among them is checked.
        self._head_bytes += len(data)
        self._unset_keepalive_if_required()
        while data:
            data = self._parse(data)
        if self.transport.is_closing():
            return
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The request's headers exceed {MAX_HEAD_BYTES:,} bytes.")
        elif self.cycle is None or self.cycle.response_complete:
            self._await_head()

    def _parse(self, data: bytes) -> bytes:
        """Returns what has to be parsed again."""
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        except httptools.HttpParserUpgrade as upgrade:
            if self.parser.get_method() != b"CONNECT":
                return self._decline_upgrade() + data[int(upgrade.args[0]) :]
            self.send_400_response("The router is no proxy.")
        return b""

    def _decline_upgrade(self) -> bytes:
        """The same head without its offer. Java offers h2c, and the parser then skips the body."""
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b": ".join(header) for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return b"\r\n".join([*lines, b"\r\n"])

    def _should_upgrade(self) -> bool:
        """So uvicorn starts no request from a head that offers one."""
        return True

    def _await_head(self) -> None:
        """uvicorn's own timer runs only after a response, and any byte stops it."""
        if self._head_deadline is None:
            wait = self.timeout_keep_alive
            self._head_deadline = self.loop.call_later(wait, self.transport.close)

    def _stop_awaiting_head(self) -> None:
        if self._head_deadline:
            self._head_deadline.cancel()
            self._head_deadline = None

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._stop_awaiting_head()
        self._peer.is_sending = True
        self.scope[PEER_KEY] = self._peer  # type: ignore[literal-required]
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        # uvicorn copies each piece into a bytearray and out again. Added to b"", it is not copied.
        if len(body) > HIGH_WATER_LIMIT and not self.cycle.body:
            self.cycle.body = b""  # type: ignore[assignment]
        elif isinstance(self.cycle.body, bytes):
            self.cycle.body = bytearray(self.cycle.body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._peer.is_sending = False
        if not self.pipeline:
            self.flow.resume_reading()  # Or a hang-up would go unseen.

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._peer.respond_now = partial(self._respond_now, cycle)
        super()._start_asgi_task(cycle, app)

    def _respond_now(
        self, cycle: RequestResponseCycle, status: int, headers: Headers, body: bytes
    ) -> bool:
        """uvicorn would check each header by itself, and write twice."""
        transport, is_due = self._peer.writable, cycle.keep_alive and not cycle.response_started
        if transport is None or transport.is_closing() or not is_due:
            return False
        lines = list(map(b": ".join, chain(cycle.default_headers, headers)))
        if cycle.scope["method"] == "HEAD" or HEADER_VALUE_RE.search(b"".join(lines)):
            return False
        transport.write(b"%b%b\r\n\r\n%b" % (STATUS_LINE[status], b"\r\n".join(lines), body))
        cycle.response_started = cycle.response_complete = True
        cycle.waiting_for_100_continue = False
        cycle.message_event.set()
        cycle.on_response()
        return True

    def pause_writing(self) -> None:
        super().pause_writing()
        self._peer.writable = None
        self._check_progress(None)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._peer.writable = self.transport
        self._stop_checking()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_awaiting_head()
        self._stop_checking()
        self._peer.is_gone, self._peer.respond_now = True, None
        if self._peer.on_hang_up:
            self._peer.on_hang_up()

    def _check_progress(self, unsent_before: int | None) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent_before is not None and unsent >= unsent_before:
            self.transport.abort()
        else:
            self._stall = self.loop.call_later(self.stall_seconds, self._check_progress, unsent)

    def _stop_checking(self) -> None:
        if self._stall:
            self._stall.cancel()
