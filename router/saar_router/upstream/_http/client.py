"""HTTP calls to the pools.

aiohttp took a quarter of a small request's CPU, and as much of each streamed chunk's, for features
that must be off here: a redirect or a cookie could carry a pool's key or a user's state elsewhere.
"""

import time
from collections.abc import Mapping
from functools import lru_cache

from yarl import URL

from saar_router.policy.state import Replica
from saar_router.resources.pool import Api
from saar_router.upstream._http.connections import (
    IDLE_SECONDS,
    Connections,
    Origin,
    StaleConnection,
    Unreachable,
)
from saar_router.upstream._http.response import ConnectionFault, PoolResponse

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
_FIXED_HEADERS = ("accept: */*", "accept-encoding: identity")
# A connection that breaks later than this after its last reply broke while the pool was at work.
_STALE_SECONDS = IDLE_SECONDS + 1


def pool_headers(api: Api, key: str | None, client: Mapping[str, str]) -> dict[str, str]:
    headers = {name: client[name] for name in _FORWARDED if name in client}
    headers["content-type"] = "application/json"
    headers.setdefault("user-agent", "saar")
    if key:
        headers["authorization"] = f"Bearer {key}"
    if api is Api.MESSAGES:
        headers.setdefault("anthropic-version", "2023-06-01")
        if key:
            headers["x-api-key"] = key
    return headers


@lru_cache(maxsize=4096)
def _address(endpoint: str) -> tuple[Origin, str, str]:
    """Where to connect, the Host header, and what precedes each path."""
    url = URL(endpoint)
    origin = Origin(url.raw_host or "", url.port or 0, url.scheme == "https")
    return origin, url.host_port_subcomponent or "", url.raw_path.rstrip("/")


class PoolClient:
    def __init__(self, connect_seconds: float) -> None:
        self._connections = Connections(connect_seconds)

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
            origin, host, prefix = _address(replica.url)
        except ValueError as error:
            raise Unreachable(str(error)) from None
        lines = [f"{method} {prefix}{path} HTTP/1.1", f"host: {host}", *_FIXED_HEADERS]
        lines += map(": ".join, headers.items())
        if method == "POST":
            lines.append(f"content-length: {len(body)}")
        head = "\r\n".join([*lines, "\r\n"])
        if not head.count("\r") == head.count("\n") == len(lines) + 1:
            raise Unreachable("a header holds a line break")
        link = self._connections.take_idle(origin) or await self._connections.open(origin)
        response = link.send(head.encode(errors="replace"), body)
        del body  # A pool may take minutes to answer.
        try:
            await response.read_head()
        except BaseException as error:
            response.close()
            was_just_kept = link.idle_since and time.monotonic() - link.idle_since < _STALE_SECONDS
            if was_just_kept and isinstance(error, ConnectionFault):
                self._connections.drop_idle(origin)
                raise StaleConnection(str(error)) from None
            raise
        return response

    async def close(self) -> None:
        self._connections.close()
