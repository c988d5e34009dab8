"""A pool's HTTP/1.1 response, read as it arrives. llhttp does the parsing."""

import asyncio
from collections.abc import Callable

import httptools

from saar_router.upstream._http.response import (
    HEAD_TOO_LARGE,
    MAX_HEAD_BYTES,
    ConnectionFault,
    PoolResponse,
    RefusedReply,
    head_is_too_large,
)


class PlainResponse(PoolResponse):
    def __init__(self, transport: asyncio.Transport, release: Callable[[bool], None]) -> None:
        """`release` is told whether the connection is fit for another request."""
        self.status = 0
        self.headers = {}
        self.ended = False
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
        self._take: Callable[[bytes], bool] | None = None

    async def read_head(self) -> None:
        while not self.status:
            await self._more()

    async def read_some(self) -> bytes:
        while not self._pieces and not self.ended:
            await self._more()
        data, self._pieces, self._buffered = b"".join(self._pieces), [], 0
        if self._paused:
            self._resume()
        return data

    async def feed_to(self, take: Callable[[bytes], bool]) -> None:
        while True:
            if not self._pieces and not self.ended:
                self._take = take
                try:
                    await self._more()
                    if self._take is None:
                        return
                finally:
                    self._take = None
            elif not take(await self.read_some()):
                return

    async def has_more_within(self, seconds: float) -> bool:
        if not (self._pieces or self.ended or self._fault):
            await asyncio.wait([self._more()], timeout=seconds)
        return bool(self._pieces or self.ended or self._fault)

    def close(self) -> None:
        if self._parser:
            self._parser = None
            self._resume()
            # A pool may answer before it has taken the whole request.
            self._release(self._reusable and not self._transport.get_write_buffer_size())

    def _more(self) -> asyncio.Future[None]:
        if self._fault:
            raise (RefusedReply if self._fault == HEAD_TOO_LARGE else ConnectionFault)(self._fault)
        self._arrival = self._new_future()
        return self._arrival

    def _resume(self) -> None:
        if self._paused and not self._transport.is_closing():
            self._transport.resume_reading()
        self._paused = False

    def _give_up(self, fault: str) -> None:
        self._fault, self._reusable = self._fault or fault, False
        self._transport.abort()

    # The connection calls these two.

    def feed(self, data: bytes) -> None:
        assert self._parser
        self._buffered += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._give_up("the reply is not HTTP/1.1")
        arrival, take = self._arrival, self._take
        # The loop reads a full socket again and again, before any other, unless it is paused.
        is_flooding = self._buffered > MAX_HEAD_BYTES
        # Once the reader is due to wake, or is cancelled, nothing may overtake it.
        if take and self._pieces and arrival and not (arrival.done() or is_flooding):
            data, self._pieces, self._buffered = b"".join(self._pieces), [], 0
            try:
                if not take(data):
                    self._take = None
                elif not (self.ended or self._fault):
                    return
            except Exception as error:
                arrival.set_exception(error)
        if is_flooding and not (self._paused or self._fault):
            if self._pieces:
                # So a slow client slows its pool down, and fills no memory here.
                self._paused = True
                self._transport.pause_reading()
            else:
                self._give_up(HEAD_TOO_LARGE)
        if arrival and not arrival.done():
            arrival.set_result(None)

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
        if self._buffered > MAX_HEAD_BYTES and head_is_too_large(self.headers.items()):
            self._fault = HEAD_TOO_LARGE
            raise RefusedReply(self._fault)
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
