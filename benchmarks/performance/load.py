"""The load generator. It checks every response, and is cheap enough to share a core."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self, cast
from zlib import crc32

import httptools

from benchmarks.performance.backend import FIRST_WORD, LAST_WORD
from benchmarks.performance.workloads import Workload

API_KEY = "sk-benchmark"
"""LiteLLM wants one, as does SAAR with everything on. The others ignore it."""

_RESPONSE_SECONDS = 120
_HEAD = (
    "POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nuser-agent: benchmark\r\naccept: */*\r\n"
    "authorization: Bearer {key}\r\nanthropic-version: 2023-06-01\r\nx-session-id: {session}\r\n"
    "x-saar-user: ada\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n"
)


def key_of(caller: int) -> str:
    return f"{API_KEY}-{caller}" if caller else API_KEY


class FailedResponse(Exception):
    pass


@dataclass(slots=True)
class Response:
    sent: float
    status: int = 0
    reason: str = ""
    pieces: list[bytes] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)
    """When each piece came."""
    ended: float = 0.0

    def check(self) -> None:
        body = b"".join(self.pieces)
        is_cut = b"data:" in body and b"[DONE]" not in body and b"message_stop" not in body
        if self.status != 200 or LAST_WORD.encode() not in body or b'"error"' in body or is_cut:
            raise FailedResponse(f"status {self.status}, ending in {body[-400:]!r}")

    def first_token_seconds(self) -> float:
        """Translators open with events that hold no token."""
        word, pieces = FIRST_WORD.encode(), zip(self.pieces, self.arrivals, strict=True)
        return next((at for piece, at in pieces if word in piece), self.ended) - self.sent


class Client(asyncio.Protocol):
    """One connection that is kept open."""

    @classmethod
    async def connect(cls, port: int) -> Self:
        _, client = await asyncio.get_running_loop().create_connection(cls, "127.0.0.1", port)
        return client

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._ended: asyncio.Future[Response] | None = None

    def send(self, workload: Workload, session: str) -> asyncio.Future[Response]:
        body = workload.body
        key = key_of(crc32(session.encode()) % workload.callers)
        head = _HEAD.format(path=workload.path, key=key, session=session, length=len(body))
        self.response = Response(time.perf_counter())
        self._ended = asyncio.get_running_loop().create_future()
        self.transport.writelines((head.encode(), body))
        return self._ended

    def close(self) -> None:
        self._ended = None
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        if self._ended and not self._ended.done():
            self._ended.set_exception(FailedResponse(f"the connection closed: {error}"))

    def data_received(self, data: bytes) -> None:
        self._now = time.perf_counter()
        self._parser.feed_data(data)

    def on_header(self, name: bytes, value: bytes) -> None:
        if name == b"x-saar-reason":
            self.response.reason = value.decode()

    def on_headers_complete(self) -> None:
        self.response.status = self._parser.get_status_code()

    def on_body(self, body: bytes) -> None:
        self.response.pieces.append(body)
        self.response.arrivals.append(self._now)

    def on_message_complete(self) -> None:
        self.response.ended = self._now
        if self._ended and not self._ended.done():
            self._ended.set_result(self.response)


@dataclass
class Run:
    latencies: list[float] = field(default_factory=list)
    first_tokens: list[float] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)


async def drive(
    port: int, workload: Workload, sessions: list[Iterator[str]], seconds: float
) -> Run:
    """Each iterator gives one connection its session ids. Every connection sends at least once."""
    run, deadline = Run(), time.monotonic() + seconds

    async def converse(session_ids: Iterator[str]) -> None:
        client = await Client.connect(port)
        try:
            for session in session_ids:
                response = await client.send(workload, session)
                response.check()
                run.latencies.append(response.ended - response.sent)
                run.first_tokens.append(response.first_token_seconds())
                run.reasons[response.reason] += 1
                if time.monotonic() >= deadline:
                    return
        finally:
            client.close()

    try:
        async with asyncio.timeout(seconds + _RESPONSE_SECONDS):
            await asyncio.gather(*map(converse, sessions))
    except TimeoutError:
        raise FailedResponse(f"no response within {_RESPONSE_SECONDS} s") from None
    return run
