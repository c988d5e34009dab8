"""A forward proxy that takes every host for this machine, so that pools can have any name."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    def __init__(self):
        self.heads, self.refusal, self._writers = [], None, []

    async def start(self, tls=None):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls)
        self.port = self._listener.sockets[0].getsockname()[1]
        return self

    def close(self):
        self._listener.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        self._writers.append(writer)
        self.heads.append(head := await reader.readuntil(b"\r\n\r\n"))
        if self.refusal:
            writer.write(b"HTTP/1.1 %d No\r\ncontent-length: 0\r\n\r\n" % self.refusal)
            writer.close()
            return
        method, target, _ = head.decode().split(" ", 2)
        port = urlsplit(f"//{target}" if method == "CONNECT" else target).port
        pool_reader, pool_writer = await asyncio.open_connection("127.0.0.1", port)
        self._writers.append(pool_writer)
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            pool_writer.write(head)
        await asyncio.gather(_copy(reader, pool_writer), _copy(pool_reader, writer))


async def _copy(reader, writer):
    with suppress(OSError, RuntimeError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    writer.close()
