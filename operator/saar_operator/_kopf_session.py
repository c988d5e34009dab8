"""The HTTP session that kopf watches through.

kopf gives up for good on a refusal or on a reply that it cannot read, and after a 401 it will not
take the same token again. It does outlast a lost connection and an expired watch, so this session
shows it each of the former as one of the latter.
"""

import logging
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Any

import aiohttp
import msgspec
from aiohttp.http import HttpProcessingError
from kubernetes.client import Configuration as Credentials

from saar_router.cluster._kube.api import authorization, open_session
from saar_router.cluster._kube.kinds import Object

log = logging.getLogger(__name__)

_KOPF_HANDLES = (HTTPStatus.GONE, HTTPStatus.TOO_MANY_REQUESTS)
_EXPIRED = b'{"type": "ERROR", "object": {"code": 410}}\n'


def kopf_session(credentials: Credentials) -> aiohttp.ClientSession:
    async def send(
        request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if token := authorization(credentials):
            request.headers["authorization"] = token
        response = await handler(request)
        if response.status in _KOPF_HANDLES:
            return response
        if not response.ok:
            response.close()
            raise aiohttp.ClientConnectionError(f"{response.status} {response.reason}")
        if "watch" in request.url.query:
            response.content = _Events(response.content, request.url.name)  # type: ignore[assignment]
            return response
        try:
            await response.json()
        except (ValueError, aiohttp.ContentTypeError) as error:
            raise aiohttp.ClientConnectionError(f"an unreadable answer: {error}") from error
        return response

    return open_session(credentials, send)


class _Event(msgspec.Struct):
    type: str
    object: Object


class _Events:
    """A watch's body, which expires at the first error or unreadable line."""

    def __init__(self, lines: aiohttp.StreamReader, plural: str) -> None:
        self._lines = lines
        self._plural = plural

    def __getattr__(self, name: str) -> Any:
        return getattr(self._lines, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        try:
            async for line in self._lines:
                event = msgspec.json.decode(line, type=_Event)
                if event.type == "ERROR" and event.object.get("code") != HTTPStatus.GONE:
                    raise ValueError(event.object.get("message"))
                yield line
        except (ValueError, HttpProcessingError) as error:
            log.warning("Watching %s again: %s", self._plural, error)
            yield _EXPIRED
