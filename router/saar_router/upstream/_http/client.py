"""HTTP calls to the pools.

TLS and proxies are left to aiohttp. Direct plain HTTP, as to a vLLM pod, is written by hand, since
that pays: see "Written by hand" in docs/measurements/performance.md.
"""

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from yarl import URL

from saar_router.policy.state import Replica
from saar_router.resources._providers import NO_PROFILE, Profile
from saar_router.resources.pool import Api
from saar_router.upstream._http.connections import (
    IDLE_SECONDS,
    Connections,
    Origin,
    StaleConnection,
    Unreachable,
)
from saar_router.upstream._http.decompression import decompressed
from saar_router.upstream._http.proxies import proxy_for
from saar_router.upstream._http.response import ConnectionFault, PoolResponse, RefusedReply

if TYPE_CHECKING:
    from saar_router.upstream._http.aiohttp_client import AiohttpClient

PATHS = {Api.CHAT: "/chat/completions", Api.RESPONSES: "/responses", Api.MESSAGES: "/messages"}

# Only these go upstream, so that no credential does, under whatever name a client sends it.
_FORWARDED = (
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "traceparent",
    "tracestate",
    "user-agent",
    "x-codex-turn-state",
    "x-request-id",
)
# A compressor on the way may hold a stream's events back.
_FIXED_HEADERS = {"accept": "*/*", "accept-encoding": "identity"}
_FIXED_LINES = tuple(map(": ".join, _FIXED_HEADERS.items()))
# A connection that breaks later than this after its last reply broke while the pool was at work.
_STALE_SECONDS = IDLE_SECONDS + 1


def pool_headers(
    api: Api, key: str | None, client: Mapping[str, str], profile: Profile = NO_PROFILE
) -> dict[str, str]:
    headers = {name: client[name] for name in _FORWARDED if name in client}
    headers["content-type"] = "application/json"
    headers.setdefault("user-agent", "saar")
    if api is Api.MESSAGES:
        headers.setdefault("anthropic-version", "2023-06-01")
    if key:
        for name in profile.messages_key_headers if api is Api.MESSAGES else profile.key_headers:
            headers[name] = f"Bearer {key}" if name == "authorization" else key
    return headers


class _Way(NamedTuple):
    plain: Origin | None
    """Where to connect, unless TLS or a proxy is needed."""
    scheme: str
    host: str
    """As in the Host header."""
    prefix: str
    proxy: URL | None


def _way_to(endpoint: str, is_external: bool) -> _Way:
    url = URL(endpoint)
    proxy = proxy_for(url) if is_external else None
    plain = None if proxy or url.scheme == "https" else Origin(url.raw_host or "", url.port or 0)
    return _Way(
        plain, url.scheme, url.host_port_subcomponent or "", url.raw_path.rstrip("/"), proxy
    )


class PoolClient:
    def __init__(self, connect_seconds: float) -> None:
        self._connect_seconds = connect_seconds
        self._connections = Connections(connect_seconds)
        self._aiohttp: AiohttpClient | None = None
        self._way_to = lru_cache(maxsize=4096)(_way_to)

    async def call(
        self,
        method: str,
        replica: Replica,
        path: str,
        headers: Mapping[str, str],
        body: bytes = b"",
    ) -> PoolResponse:
        """Returns once the headers have come. `path` is already percent-encoded.

        Raises ConnectionFault, as reading the response does.
        """
        try:
            # An external pool's replica is known by its URL, and a pod by its UID.
            plain, scheme, host, prefix, proxy = self._way_to(
                replica.url, replica.id == replica.url
            )
        except ValueError as error:
            raise Unreachable(str(error)) from None
        lines = [f"{method} {prefix}{path} HTTP/1.1", f"host: {host}", *_FIXED_LINES]
        lines += map(": ".join, headers.items())
        if method == "POST":
            lines.append(f"content-length: {len(body)}")
        head = "\r\n".join([*lines, "\r\n"])
        if not head.count("\r") == head.count("\n") == len(lines) + 1:
            raise Unreachable("a header holds a line break")
        if plain:
            calling = self._call_plainly(plain, head, body)
        else:
            url = URL(f"{scheme}://{host}{prefix}{path}", encoded=True)
            length = {"content-length": str(len(body))} if method == "POST" else {}
            headers = {**_FIXED_HEADERS, **headers, **length}
            calling = self._aiohttp_client().call(method, url, proxy, headers, body)
        del body  # A pool may take minutes to answer.
        response = await calling
        return decompressed(response) if "content-encoding" in response.headers else response

    async def _call_plainly(self, origin: Origin, head: str, body: bytes) -> PoolResponse:
        link = self._connections.take_idle(origin) or await self._connections.open(origin)
        response = link.send(head.encode(errors="replace"), body)
        del body
        try:
            await response.read_head()
        except BaseException as error:
            response.close()
            was_just_kept = link.idle_since and time.monotonic() - link.idle_since < _STALE_SECONDS
            broke = isinstance(error, ConnectionFault) and not isinstance(error, RefusedReply)
            if was_just_kept and broke:
                self._connections.drop_idle(origin)
                raise StaleConnection(str(error)) from None
            raise
        return response

    def _aiohttp_client(self) -> "AiohttpClient":
        if self._aiohttp is None:
            # Only a router that has such a pool pays for importing aiohttp.
            from saar_router.upstream._http.aiohttp_client import AiohttpClient

            self._aiohttp = AiohttpClient(self._connect_seconds)
        return self._aiohttp

    async def close(self) -> None:
        self._connections.close()
        if self._aiohttp:
            await self._aiohttp.close()
