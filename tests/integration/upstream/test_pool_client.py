"""The HTTP client for the pools, against servers that send exact bytes."""

import asyncio
import gzip
import os
import socket
import ssl
import subprocess
import tracemalloc
import zlib
from base64 import b64encode
from types import SimpleNamespace

import pytest
from yarl import URL

from demo.processes import free_port
from saar_router.policy.state import Replica
from saar_router.upstream._http import aiohttp_client, connections, sockets
from saar_router.upstream._http.client import PoolClient
from saar_router.upstream._http.connections import StaleConnection, Unreachable
from saar_router.upstream._http.proxies import proxy_for
from saar_router.upstream._http.response import MAX_BODY_BYTES, ConnectionFault, RefusedReply
from tests.integration.upstream.proxy import Proxy
from tests.support.agent import Agent
from tests.support.manifests import decision
from tests.support.manifests import pool as pool_manifest
from tests.support.redis import redis_bin
from tests.support.replies import Answer

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n"
GZIPPED = OK + b"Content-Encoding: gzip\r\n\r\n"
CLOSE = object()

every_way = pytest.mark.parametrize("way", ["plain", "tls", "proxy", "tunnel"])
both_clients = pytest.mark.parametrize("way", ["plain", "tls"])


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
                    if isinstance(piece, asyncio.Event):
                        await piece.wait()
                        continue
                    writer.write(piece)
                    await writer.drain()
                    await asyncio.sleep(0)
            await reader.read()
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError, OSError, RuntimeError):
            pass
        self.closed += 1


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", "key"]
    name = ["-subj", "/CN=pool", "-addext", "subjectAltName=DNS:localhost,DNS:pool.test"]
    command = [redis_bin() / "openssl", "req", "-x509", *key, *name, "-out", "certificate"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "certificate"


@pytest.fixture
def tls(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key"))
    return context


@pytest.fixture(autouse=True)
def _without_the_users_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def proxy(monkeypatch):
    started = await Proxy().start()
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{started.port}")
    yield started
    started.close()


@pytest.fixture
def way():
    return "plain"


@pytest.fixture
async def pool(way, tls, proxy):
    stops, secure = [], way in ("tls", "tunnel")
    usual_name = {"plain": "127.0.0.1", "tls": "localhost"}.get(way, "pool.test")

    async def start(*replies, name=usual_name):
        server, client = Server(replies), PoolClient(connect_seconds=30)
        listener = await asyncio.start_server(
            server.serve, "127.0.0.1", 0, ssl=tls if secure else None
        )
        server.port = listener.sockets[0].getsockname()[1]
        server.url = f"http{'s' * secure}://{name}:{server.port}/v1"
        server.replica = replica = Replica(server.url, server.url)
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


@every_way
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


@every_way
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


@both_clients
@pytest.mark.parametrize("value", ["a\r\nb: c", "a\n", "a\r"])
async def test_a_line_break_in_a_header_is_never_sent(pool, value):
    server = await pool([SIZED])
    with pytest.raises(Unreachable, match="line break"):
        await fetch(server, headers={"authorization": value})
    assert not server.writers


@every_way
async def test_an_abandoned_reply_never_reaches_the_next_request(pool):
    server = await pool([CHUNKED], [], [SIZED])
    (await server.call()).close()
    waiting = asyncio.create_task(fetch(server))
    await until(lambda: len(server.heads) == 2)
    waiting.cancel()
    await until(lambda: server.closed == 2)
    assert await fetch(server) == b"hello"


@both_clients
async def test_a_connection_that_still_holds_part_of_a_request_is_not_reused(pool):
    server = await pool([SIZED], [SIZED])
    assert await fetch(server, body=bytes(50_000_000)) == b"hello"
    assert await fetch(server) == b"hello"
    assert len(server.writers) == 2


@both_clients
async def test_an_unread_reply_holds_its_pool_back(pool):
    size = 50_000_000
    server = await pool([OK + b"Content-Length: %d\r\n\r\n" % size, bytes(size)])
    with await server.call() as response:
        await asyncio.sleep(0.3)
        first = await response.read_some()
        assert len(first) < 1_000_000
        assert len(first) + len(await response.read()) == size


@both_clients
async def test_idle_connections_are_closed(pool, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.05)
    monkeypatch.setattr(aiohttp_client, "IDLE_SECONDS", 0.05)
    server = await pool([SIZED], [SIZED])
    await fetch(server)
    await until(lambda: server.closed)
    assert await fetch(server) == b"hello"


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_closed_port_is_unreachable(scheme):
    client, replica = PoolClient(30), Replica("r", f"{scheme}://127.0.0.1:{free_port()}")
    with pytest.raises(Unreachable):
        await client.call("GET", replica, "/models", {})
    await client.close()


async def test_a_handshake_that_never_ends_is_unreachable():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = PoolClient(connect_seconds=0.05)
        replica = Replica("r", f"https://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(Unreachable):
            await client.call("GET", replica, "/models", {})
        await client.close()


@pytest.mark.parametrize("way", ["tls"])
async def test_tls_checks_the_issuer_and_the_name(pool, monkeypatch):
    with pytest.raises(Unreachable, match="mismatch"):
        await fetch(await pool([SIZED], name="127.0.0.1"))
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
        await fetch(await pool([SIZED]))


@pytest.mark.parametrize("way", ["tls"])
async def test_a_tls_connection_outlasts_a_plain_ones_idle_time(pool, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.01)
    server = await pool([SIZED], [SIZED])
    await fetch(server)
    await asyncio.sleep(0.1)
    await fetch(server)
    assert len(server.writers) == 1


@every_way
async def test_connections_have_tcp_keep_alive(pool, monkeypatch):
    options = []

    def note(address):
        made = sockets.kept_alive_socket(address)
        options.append(made.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        return made

    for module in (connections, aiohttp_client):
        monkeypatch.setattr(module, "kept_alive_socket", note)
    await fetch(await pool([SIZED]))
    assert options and all(options)


@every_way
async def test_after_a_stale_connection_the_next_one_is_new(pool):
    both = asyncio.Event()
    server = await pool([both, SIZED], [both, SIZED], [CLOSE], [SIZED])
    first = asyncio.gather(fetch(server), fetch(server))
    await until(lambda: len(server.heads) == 2)
    both.set()
    await first
    with pytest.raises(StaleConnection):
        await fetch(server)
    assert await fetch(server) == b"hello"
    assert len(server.writers) == 3


@every_way
async def test_a_new_connection_that_breaks_may_have_reached_the_pool(pool):
    with pytest.raises(ConnectionFault) as raised:
        await fetch(await pool([CLOSE]))
    assert raised.type is ConnectionFault


@every_way
async def test_what_came_before_a_break_is_delivered(pool):
    server = await pool([CHUNKED, CLOSE])
    with await server.call() as response:
        await asyncio.sleep(0.1)
        assert await response.has_more_within(30)
        assert await response.read_some() == b"hello"
        assert await response.has_more_within(30)
        with pytest.raises(ConnectionFault):
            await response.read_some()


@every_way
async def test_waiting_for_more_loses_nothing(pool):
    go = asyncio.Event()
    server = await pool([SIZED[:-5], go, b"hello"])
    with await server.call() as response:
        assert not await response.has_more_within(0.01)
        go.set()
        assert await response.has_more_within(30)
        assert (await response.read(), await response.read_some()) == (b"hello", b"")


@pytest.mark.parametrize("way", ["tls", "proxy", "tunnel"])
async def test_aiohttp_adds_no_header_and_follows_no_redirect(pool, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login user password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    moved = b"HTTP/1.1 307 Go\r\nLocation: /y\r\nSet-Cookie: a=b\r\nContent-Length: 0\r\n\r\n"
    server = await pool([moved], [SIZED])
    with await server.call() as response:
        assert (response.status, response.headers["location"]) == (307, "/y")
    await fetch(server, headers={"user-agent": "é"}, body=b"{}")
    first, *lines = server.heads[1].decode().lower().strip().split("\r\n")
    assert first.endswith("/v1/x http/1.1")
    assert set(lines) == {
        f"host: {URL(server.url).authority}",
        "accept: */*",
        "accept-encoding: identity",
        "user-agent: é",
        "content-length: 2",
    }


@both_clients
@pytest.mark.parametrize(
    "reply",
    [
        [OK + b"X: " + b"a" * 70_000 + b"\r\n" + SIZED.removeprefix(OK)],
        [OK + b"X: ", *[b"a" * 50_000] * 8],
        [OK, *[b"X%d: %s\r\n" % (n, b"a" * 1000) for n in range(70)], SIZED.removeprefix(OK)],
    ],
)
async def test_headers_past_the_cap_are_refused(pool, reply):
    server = await pool([OK + b"X: " + b"a" * 60_000 + b"\r\n" + SIZED.removeprefix(OK)], reply)
    assert await fetch(server) == b"hello"
    with pytest.raises(RefusedReply, match="headers exceed 65,536 bytes"):
        await fetch(server)


@pytest.mark.parametrize("way", ["tls", "proxy"])
async def test_too_many_headers_are_refused_by_name(pool):
    with pytest.raises(RefusedReply, match="more than 256 headers"):
        await fetch(await pool([OK + b"X: a\r\n" * 300 + SIZED.removeprefix(OK)]))


@both_clients
@pytest.mark.parametrize("start", [OK, CHUNKED + b"0\r\n"])
async def test_endless_headers_or_trailers_are_a_fault(pool, start):
    with pytest.raises(ConnectionFault):
        await fetch(await pool([start, *[b"X: a\r\n" * 50_000] * 4]))


@both_clients
async def test_a_body_past_the_cap_is_refused(pool):
    server = await pool([OK + b"\r\n", *[bytes(MAX_BODY_BYTES // 64)] * 65])
    with pytest.raises(RefusedReply, match="body exceeds 67,108,864 bytes"):
        await fetch(server)


@both_clients
@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        (b"gzip", gzip.compress(b"hello" * 100_000)),
        (b"GZIP", gzip.compress(b"hello" * 99_999) + gzip.compress(b"hello")),
        (b"deflate", zlib.compress(b"hello" * 100_000)),
        (b"identity", b"hello" * 100_000),
    ],
    ids=["gzip", "members", "deflate", "identity"],
)
async def test_a_compressed_reply_is_decompressed(pool, encoding, body):
    reply = [OK + b"Content-Encoding: %s\r\nContent-Length: %d\r\n\r\n" % (encoding, len(body))]
    server = await pool([*reply, body[:5], body[5:]], [SIZED])
    assert [await fetch(server), await fetch(server)] == [b"hello" * 100_000, b"hello"]
    assert len(server.writers) == 1


@both_clients
async def test_a_compressed_stream_is_read_as_it_comes(pool):
    packer, go = zlib.compressobj(wbits=31), asyncio.Event()
    first = packer.compress(b"one") + packer.flush(zlib.Z_SYNC_FLUSH)
    server = await pool([GZIPPED, first, go, packer.compress(b"two") + packer.flush(), CLOSE])
    with await server.call() as response:
        assert await response.read_some() == b"one"
        assert not await response.has_more_within(0.01)
        go.set()
        assert await response.read() == b"two"


async def test_a_compressed_body_is_held_to_the_cap(pool):
    server = await pool([GZIPPED + gzip.compress(bytes(MAX_BODY_BYTES // 64)) * 200, CLOSE])
    tracemalloc.start()
    try:
        with pytest.raises(RefusedReply, match="body exceeds"):
            await fetch(server)
        assert tracemalloc.get_traced_memory()[1] < MAX_BODY_BYTES * 1.1
    finally:
        tracemalloc.stop()


@both_clients
@pytest.mark.parametrize(
    ("reply", "named"),
    [
        (OK + b"Content-Encoding: br\r\n\r\nhello", "content-encoding 'br'"),
        (GZIPPED + b"hello", "not valid gzip"),
        (GZIPPED + gzip.compress(b"hello")[:-1], "not valid gzip"),
    ],
    ids=["unknown", "garbled", "cut"],
)
async def test_what_cannot_be_decompressed_is_named(pool, reply, named):
    with pytest.raises(RefusedReply, match=named):
        await fetch(await pool([reply, CLOSE]))


@pytest.mark.parametrize(
    ("variables", "endpoint", "expected"),
    [
        ({"HTTP_PROXY": "http://p:1"}, "http://pool.test", "http://p:1"),
        ({"HTTP_PROXY": "http://p:1"}, "https://pool.test", None),
        ({"https_proxy": "p:1"}, "https://pool.test", "http://p:1"),
        ({"https_proxy": "p:1", "HTTPS_PROXY": "q:1"}, "https://pool.test", "http://p:1"),
        ({"http_proxy": "", "HTTP_PROXY": "q:1"}, "http://pool.test", None),
        *(
            ({"HTTP_PROXY": "p:1"}, f"http://{host}:8000", None)
            for host in ("localhost", "a.localhost", "127.0.0.2", "[::1]", "0.0.0.0")
        ),
        *(
            ({"HTTP_PROXY": "p:1", name: f"other.test, {entry}"}, f"http://{host}:8000", expected)
            for name in ("NO_PROXY", "no_proxy")
            for entry, host, expected in [
                ("*", "pool.test", None),
                ("POOL.test", "pool.test", None),
                (".test", "pool.test", None),
                ("*.test", "pool.test", None),
                ("pool.test:8000", "pool.test", None),
                ("192.0.2.0/24", "192.0.2.7", None),
                ("2001:db8::/32", "[2001:db8::7]", None),
                ("pool.test:9000", "pool.test", "http://p:1"),
                ("ol.test", "pool.test", "http://p:1"),
                ("192.0.2.0/30", "192.0.2.7", "http://p:1"),
            ]
        ),
    ],
)
def test_the_variables_name_the_proxy(monkeypatch, variables, endpoint, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(URL(endpoint)) == (expected and URL(expected))


async def test_a_pod_is_never_called_through_the_proxy(pool, proxy, monkeypatch):
    monkeypatch.setattr("saar_router.upstream._http.proxies._NEVER_PROXIED", "")
    server = await pool([SIZED], [SIZED])
    server.replica.id = "a-pod's-uid"
    await fetch(server)
    assert not proxy.heads
    server.replica.id = server.url
    await fetch(server)
    assert len(proxy.heads) == 1


@pytest.mark.parametrize("way", ["proxy", "tunnel"])
async def test_the_proxys_password_reaches_only_the_proxy(way, pool, proxy, monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://user:s3cret%21@127.0.0.1:{proxy.port}")
    server = await pool([SIZED])
    await fetch(server, headers={"authorization": "Bearer pool-key"})
    assert b"Basic " + b64encode(b"user:s3cret!") in proxy.heads[0]
    if way == "tunnel":
        assert b"pool-key" not in proxy.heads[0]
        assert b"Basic" not in server.heads[0]

    proxy.refusal = 407
    with pytest.raises(Unreachable, match=r"^the proxy answered 407$"):
        await fetch(await pool())
    for wrong in (f"http://user:s3cret@127.0.0.1:{free_port()}", "socks5://user:s3cret@localhost"):
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, wrong)
        with pytest.raises(Unreachable) as raised:
            await fetch(await pool())
        assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("way", ["proxy", "tunnel"])
async def test_the_proxy_itself_may_speak_tls(pool, tls, monkeypatch):
    secure = await Proxy().start(tls)
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"https://localhost:{secure.port}")
    assert await fetch(await pool([SIZED])) == b"hello"
    assert len(secure.heads) == 1
    secure.close()


async def test_a_router_streams_from_a_hosted_pool_that_compresses(tls, proxy, new_router):
    events = b"".join(Answer().events("chat", "m", usage=False))

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        head = OK + b"Connection: close\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n"
        writer.write(head % len(packed := gzip.compress(events)) + packed)
        await reader.read()
        writer.close()

    def converse(port):
        hosted = pool_manifest("p", SimpleNamespace(url=f"https://pool.test:{port}/v1"))
        router = new_router([hosted, decision("d", "p")])
        content = Agent(router, stream=True).say("hi").content
        router.close()
        assert "Unclosed" not in router.log
        return content

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as listener:
        assert await asyncio.to_thread(converse, listener.sockets[0].getsockname()[1]) == events
    assert proxy.heads[0].startswith(b"CONNECT pool.test:")
