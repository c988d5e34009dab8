"""Calls over TLS or through a proxy, made by aiohttp."""

import math
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError
from aiohttp.http_exceptions import LineTooLong
from yarl import URL

from saar_router.upstream._http.connections import StaleConnection, Unreachable
from saar_router.upstream._http.pulled_response import PulledResponse
from saar_router.upstream._http.response import (
    HEAD_TOO_LARGE,
    MAX_HEAD_BYTES,
    ConnectionFault,
    PoolResponse,
    RefusedReply,
    head_is_too_large,
)
from saar_router.upstream._http.sockets import kept_alive_socket

# Under the 60 s after which common load balancers drop an idle connection.
IDLE_SECONDS = 50
# A kept connection that breaks later than this broke while the pool was at work.
_STALE_SECONDS = 2
_MAX_HEADERS = 256
_BUFFER_BYTES = 64 * 2**10
_PIECE_BYTES = 256 * 2**10
_PROXY_WANTS_LOGIN = 407
_FAULTS = (aiohttp.ClientError, HttpProcessingError, OSError)


@dataclass(slots=True)
class _Call:
    connected_at: float | None = None
    reused: bool = False


_call: ContextVar[_Call] = ContextVar("call")


class _Connector(aiohttp.TCPConnector):
    """Tells each call which connection it got. aiohttp's errors do not say."""

    def __init__(self) -> None:
        super().__init__(
            limit=0,
            ssl=ssl.create_default_context(),
            keepalive_timeout=IDLE_SECONDS,
            socket_factory=kept_alive_socket,
        )
        self.stale_at: dict[str, float] = {}
        """By host and port. Connections that are older are likely to be stale too."""
        self._opened_at = WeakKeyDictionary[Any, float]()

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        call = _call.get()
        while True:
            connection = await super().connect(req, *args, **kwargs)
            now = time.monotonic()
            call.reused = connection.protocol in self._opened_at
            opened_at = self._opened_at.setdefault(connection.protocol, now)
            if opened_at >= self.stale_at.get(req.url.raw_authority, 0):
                call.connected_at = now
                return connection
            connection.close()


class AiohttpClient:
    def __init__(self, connect_seconds: float) -> None:
        self._connector = _Connector()
        # A cookie, a redirect or .netrc could carry a key or a user's state elsewhere.
        self._session = aiohttp.ClientSession(
            connector=self._connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,
            skip_auto_headers=("user-agent", "content-type"),
            timeout=aiohttp.ClientTimeout(connect=connect_seconds, ceil_threshold=math.inf),
            auto_decompress=False,  # Both clients' replies go through decompression.py.
            read_bufsize=_BUFFER_BYTES,
            max_field_size=MAX_HEAD_BYTES,
            max_headers=_MAX_HEADERS,
        )

    async def call(
        self, method: str, url: URL, proxy: URL | None, headers: Mapping[str, str], body: bytes
    ) -> PoolResponse:
        data = _once(body) if body else None
        del body
        named = _call.set(call := _Call())
        try:
            response = await self._session.request(
                method, url, headers=headers, data=data, proxy=proxy, allow_redirects=False
            )
        except _FAULTS as error:
            raise self._fault(error, call, url) from None
        except ValueError:
            raise Unreachable("a header or the proxy's login is malformed") from None
        finally:
            _call.reset(named)
        if head_is_too_large(response.raw_headers):
            response.close()
            raise RefusedReply(HEAD_TOO_LARGE)
        if proxy and response.status == _PROXY_WANTS_LOGIN:
            response.close()
            raise Unreachable(f"the proxy answered {response.status}")
        return _Response(response)

    def _fault(self, error: Exception, call: _Call, url: URL) -> ConnectionFault:
        if call.connected_at is None:
            # This error's own text would show the proxy's URL, with its password.
            if isinstance(error, aiohttp.ClientResponseError):
                return Unreachable(f"the proxy answered {error.status}")
            return Unreachable(str(error))
        if isinstance(error, aiohttp.ClientResponseError):
            cause = error.__cause__ and error.__cause__.__cause__
            if isinstance(cause, LineTooLong):
                return RefusedReply(HEAD_TOO_LARGE)
            if "Too many headers" in error.message:
                return RefusedReply(f"the reply has more than {_MAX_HEADERS} headers")
            return ConnectionFault("the reply is not HTTP/1.1")
        if call.reused and (now := time.monotonic()) - call.connected_at < _STALE_SECONDS:
            self._connector.stale_at[url.raw_authority] = now
            return StaleConnection("the connection closed early")
        return ConnectionFault("the connection closed early")

    async def close(self) -> None:
        await self._session.close()


async def _once(body: bytes) -> AsyncIterator[bytes]:
    """aiohttp would keep plain bytes until the pool answers, which may take minutes.

    TLS takes one write of any size at once, so only pieces show that a pool has stopped reading.
    """
    for start in range(0, len(body), _PIECE_BYTES):
        yield body[start : start + _PIECE_BYTES]


class _Response(PulledResponse):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        headers = {
            name.decode().lower(): value.decode(errors="replace").strip()
            for name, value in response.raw_headers
        }
        super().__init__(response.status, headers)
        self._response = response

    async def _pull(self) -> bytes:
        content = self._response.content
        try:
            data = await content.readany()
        except _FAULTS:
            # aiohttp reports a break ahead of the bytes that came before it.
            if data := content._read_nowait(-1):
                return data
            raise ConnectionFault("the connection closed early") from None
        self.ended = content.at_eof()
        return data

    def close(self) -> None:
        self._response.release()
