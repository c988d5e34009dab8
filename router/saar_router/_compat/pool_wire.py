"""The hand-written pool client as it was when it also spoke TLS."""

import asyncio
import ssl
from typing import NamedTuple, cast

from saar_router.upstream._http import connections
from saar_router.upstream._http.plain_response import PlainResponse

PoolResponse = PlainResponse


class Origin(NamedTuple):
    host: str
    port: int
    tls: bool


class Connections(connections.Connections):
    async def open(self, origin: Origin) -> connections.Link:  # type: ignore[override]
        link = await super().open(cast(connections.Origin, origin))
        if origin.tls:
            try:
                secured = await self._loop.start_tls(
                    link.transport,
                    link,
                    ssl.create_default_context(),
                    server_hostname=origin.host,
                    ssl_handshake_timeout=self._connect_seconds,
                )
            except OSError as error:
                raise connections.Unreachable(str(error)) from None
            link.transport = cast(asyncio.Transport, secured)
        return link
