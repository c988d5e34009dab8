"""Replies that come compressed, although the router asks for none."""

import asyncio
import zlib

from saar_router.upstream._http.pulled_response import PulledResponse
from saar_router.upstream._http.response import PoolResponse, RefusedReply

_PIECE_BYTES = 64 * 2**10
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def decompressed(response: PoolResponse) -> PoolResponse:
    encoding = response.headers.pop("content-encoding").lower()
    if encoding in ("", "identity"):
        return response
    if encoding in ("gzip", "x-gzip", "deflate"):
        return _Inflated(response, encoding)
    response.close()
    raise RefusedReply(f"the reply has content-encoding {encoding[:40]!a}, not gzip or deflate")


class _Inflated(PulledResponse):
    """A piece at a time, since a few kilobytes can stand for more than the cap on a body."""

    def __init__(self, source: PoolResponse, encoding: str) -> None:
        super().__init__(source.status, source.headers)
        self._source = source
        self._fault = f"the reply is not valid {encoding}"
        self._input = b""
        self._member: zlib._Decompress | None = None
        """A gzip body may hold several members."""

    async def _pull(self) -> bytes:
        await asyncio.sleep(0)  # Other requests go on between the pieces.
        while not (piece := self._inflate()):
            if not self._input:
                self._input = await self._source.read_some()
            if not self._input:
                if self._member:
                    raise RefusedReply(self._fault)
                self.ended = True
                break
        return piece

    def _inflate(self) -> bytes:
        if not (self._input or self._member):
            return b""
        member = self._member = self._member or zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            piece = member.decompress(self._input, _PIECE_BYTES)
        except zlib.error:
            raise RefusedReply(self._fault) from None
        self._input = member.unconsumed_tail
        if member.eof:
            self._input, self._member = member.unused_data, None
        return piece

    def close(self) -> None:
        self._source.close()
