"""A pool's HTTP/1.1 response, read as it arrives. llhttp does the parsing."""

import asyncio
from collections.abc import Callable
from typing import Self

import httptools

_BUFFER_BYTES = 64 * 2**10


class ConnectionFault(Exception):
    """The connection broke, or what came over it is not HTTP."""


class PoolResponse:
    """Close it, or use it in a `with` block, to give its connection back."""

    def __init__(self, transport: asyncio.Transport, release: Callable[[bool], None]) -> None:
        """`release` is told whether the connection is fit for another request."""
        self.status = 0
        self.headers: dict[str, str] = {}
        """By names in lower case."""
        self.ended = False
        """All of the body has arrived."""
        self._transport = transport
        self._release = release
        self._new_future = asyncio.get_running_loop().create_future
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self._pieces: list[bytes] = []
        self._buffered = 0
        self._paused = False
        self._reusable = False
        self._fault = ""
        self._arrival: asyncio.Future[None] | None = None

    async def read_head(self) -> None:
        while not self.status:
            await self._more()

    async def read_some(self) -> bytes:
        """What has arrived of the body, once there is any. It is empty at the end."""
        while not self._pieces and not self.ended:
            await self._more()
        data, self._pieces, self._buffered = b"".join(self._pieces), [], 0
        if self._paused:
            self._resume()
        return data

    async def has_more_within(self, seconds: float) -> bool:
        if not self._pieces and not self.ended:
            await asyncio.wait([self._more()], timeout=seconds)
        return bool(self._pieces or self.ended or self._fault)

    async def read(self) -> bytes:
        parts = [await self.read_some()]
        while self._pieces or not self.ended:
            parts.append(await self.read_some())
        return b"".join(parts)

    def close(self) -> None:
        if self._parser:
            self._parser = None
            self._resume()
            # A pool may answer before it has taken the whole request.
            self._release(self._reusable and not self._transport.get_write_buffer_size())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _more(self) -> asyncio.Future[None]:
        if self._fault:
            raise ConnectionFault(self._fault)
        self._arrival = self._new_future()
        return self._arrival

    def _resume(self) -> None:
        if self._paused and not self._transport.is_closing():
            self._transport.resume_reading()
        self._paused = False

    # The connection calls these two.

    def feed(self, data: bytes) -> None:
        assert self._parser
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fault, self._reusable = "the reply is not HTTP/1.1", False
            self._transport.abort()
        self._buffered += len(data)
        # So a slow client slows its pool down, and fills no memory here.
        if self._buffered > _BUFFER_BYTES and self._pieces and not (self._paused or self._fault):
            self._paused = True
            self._transport.pause_reading()
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    def feed_end(self, error: Exception | None) -> None:
        has_length = "content-length" in self.headers or "transfer-encoding" in self.headers
        if self.status and not (has_length or error or self._fault):
            self.ended = True
        self._fault, self._reusable = self._fault or "the connection closed early", False
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    # The parser calls the rest.

    def on_message_begin(self) -> None:
        if self.ended:
            raise ConnectionFault("a second reply came")

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode().lower()] = value.decode(errors="replace").strip()

    def on_headers_complete(self) -> None:
        assert self._parser
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status
        else:
            self.headers = {}

    def on_body(self, body: bytes) -> None:
        self._pieces.append(body)

    def on_message_complete(self) -> None:
        assert self._parser
        if self.status:
            self.ended, self._reusable = True, self._parser.should_keep_alive()
