"""The HTTP client for the pools, against servers that send exact bytes."""

import asyncio
import ssl
import subprocess

import pytest

from demo.processes import free_port
from saar_router.policy.state import Replica
from saar_router.upstream._http import connections
from saar_router.upstream._http.client import PoolClient
from saar_router.upstream._http.connections import Unreachable
from saar_router.upstream._http.response import ConnectionFault
from tests.support.redis import redis_bin

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n"
CLOSE = object()


class Server:
    """Answers each request's head with the next reply, and reads no body."""

    def __init__(self, replies):
        self.replies, self.heads, self.writers, self.closed = list(replies), [], [], 0

    async def serve(self, reader, writer):
        self.writers.append(writer)
        try:
            while self.replies:
                self.heads.append(await reader.readuntil(b"\r\n\r\n"))
                for piece in self.replies.pop(0):
                    if piece is CLOSE:
                        writer.close()
                        return
                    writer.write(piece)
                    await writer.drain()
                    await asyncio.sleep(0)
            await reader.read()
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError, OSError):
            pass
        self.closed += 1


@pytest.fixture
async def pool():
    stops = []

    async def start(*replies, tls=None, name="127.0.0.1"):
        server, client = Server(replies), PoolClient(connect_seconds=30)
        listener = await asyncio.start_server(server.serve, "127.0.0.1", 0, ssl=tls)
        server.port = listener.sockets[0].getsockname()[1]
        replica = Replica("r", f"http{'s' * bool(tls)}://{name}:{server.port}/v1")
        server.call = lambda headers=(), body=b"": client.call(
            "POST", replica, "/x", dict(headers), body
        )
        stops.append((server, listener, client))
        return server

    yield start
    for server, listener, client in stops:
        await client.close()
        listener.close()
        for writer in server.writers:
            writer.transport.abort()


async def fetch(server, **request):
    with await server.call(**request) as response:
        return await response.read()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    ("reply", "links"),
    [
        ([SIZED], 1),
        ([bytes([byte]) for byte in SIZED], 1),
        ([CHUNKED, b"0\r\nX-Trailer: 1\r\n\r\n"], 1),
        ([b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", SIZED], 1),
        ([b"HTTP/1.0 200 OK\r\n\r\nhel", b"lo", CLOSE], 2),
        ([OK + b"Connection: close\r\nContent-Length: 5\r\n\r\nhello"], 2),
        ([SIZED + OK + b"Content-Length: 5\r\n\r\nwrong"], 2),
    ],
)
async def test_each_framing_is_read_and_only_a_clean_connection_is_reused(pool, reply, links):
    server = await pool(reply, reply)
    assert [await fetch(server), await fetch(server)] == [b"hello", b"hello"]
    assert len(server.writers) == links


@pytest.mark.parametrize(
    "sent", [b"", OK, SIZED[:-1], CHUNKED, b"SSH-2.0\r\n", CHUNKED + b"zz\r\n"]
)
async def test_a_cut_or_garbled_reply_is_a_fault(pool, sent):
    server = await pool([sent, CLOSE], [SIZED])
    with pytest.raises(ConnectionFault):
        await fetch(server)
    assert await fetch(server) == b"hello"


async def test_the_request_head(pool):
    server = await pool([SIZED])
    await fetch(server, headers={"user-agent": "é"}, body=b"{}")
    assert server.heads[0].decode().split("\r\n") == [
        "POST /v1/x HTTP/1.1",
        f"host: 127.0.0.1:{server.port}",
        "accept: */*",
        "accept-encoding: identity",
        "user-agent: é",
        "content-length: 2",
        "",
        "",
    ]


@pytest.mark.parametrize("value", ["a\r\nb: c", "a\n", "a\r"])
async def test_a_line_break_in_a_header_is_never_sent(pool, value):
    server = await pool([SIZED])
    with pytest.raises(Unreachable, match="line break"):
        await fetch(server, headers={"authorization": value})
    assert not server.writers


async def test_an_abandoned_reply_never_reaches_the_next_request(pool):
    server = await pool([CHUNKED], [], [SIZED])
    (await server.call()).close()
    waiting = asyncio.create_task(fetch(server))
    await until(lambda: len(server.heads) == 2)
    waiting.cancel()
    await until(lambda: server.closed == 2)
    assert await fetch(server) == b"hello"


async def test_a_connection_that_still_holds_part_of_a_request_is_not_reused(pool):
    server = await pool([SIZED], [SIZED])
    assert await fetch(server, body=bytes(50_000_000)) == b"hello"
    assert await fetch(server) == b"hello"
    assert len(server.writers) == 2


async def test_an_unread_reply_holds_its_pool_back(pool):
    size = 50_000_000
    server = await pool([OK + b"Content-Length: %d\r\n\r\n" % size, bytes(size)])
    with await server.call() as response:
        await asyncio.sleep(0.3)
        first = await response.read_some()
        assert len(first) < 1_000_000
        assert len(first) + len(await response.read()) == size


async def test_idle_connections_are_closed(pool, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.05)
    server = await pool([SIZED], [SIZED])
    await fetch(server)
    await until(lambda: server.closed)
    assert await fetch(server) == b"hello"


async def test_a_closed_port_is_unreachable():
    client = PoolClient(connect_seconds=30)
    with pytest.raises(Unreachable):
        await client.call("GET", Replica("r", f"http://127.0.0.1:{free_port()}"), "/models", {})
    await client.close()


@pytest.fixture
def tls(tmp_path):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", "key"]
    name = ["-subj", "/CN=pool", "-addext", "subjectAltName=DNS:localhost"]
    command = [redis_bin() / "openssl", "req", "-x509", *key, *name, "-out", "certificate"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    return context


async def test_tls_checks_the_issuer_and_the_name(pool, tls, tmp_path, monkeypatch):
    with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
        await fetch(await pool([SIZED], tls=tls, name="localhost"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
    with pytest.raises(Unreachable, match="mismatch"):
        await fetch(await pool([SIZED], tls=tls))
    server = await pool([SIZED], [SIZED], tls=tls, name="localhost")
    assert [await fetch(server), await fetch(server)] == [b"hello", b"hello"]
    assert len(server.writers) == 1
