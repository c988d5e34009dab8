"""Clients that offer upgrades, stall, or are still sending when the router stops."""

import asyncio
import json
import resource
import socket
import sys
from contextlib import closing
from http.client import HTTPConnection, parse_headers

import pytest
import uvicorn

from saar_router.server._transport.client_protocol import ClientProtocol
from tests.support.manifests import decision, pool
from tests.support.router import PATHS

BODY = json.dumps({"model": "auto", "messages": [{"role": "user", "content": "hi"}]}).encode()


def test_an_offer_to_upgrade_is_declined_and_the_request_served(pair):
    h2c = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    websocket = {"connection": "Upgrade", "upgrade": "websocket"}
    requests = [
        ("POST", PATHS["chat"], BODY, h2c, 200),
        ("POST", PATHS["chat"], iter([BODY[:9], BODY[9:]]), h2c, 200),
        ("GET", PATHS["responses"], None, websocket, 426),
        ("CONNECT", f"127.0.0.1:{pair.small.port}", None, {}, 400),
    ]
    with closing(HTTPConnection("127.0.0.1", pair.router.http.base_url.port, timeout=30)) as client:
        for *request, status in requests:
            client.request(*request)
            response = client.getresponse()
            assert response.status == status, response.read()
            response.read()


def test_a_body_in_large_and_small_pieces_arrives_whole(pair):
    body = BODY.replace(b"hi", b"0123456789" * 40_000)
    pieces = [body[:100_000], body[100_000:100_001], body[100_001:300_000], body[300_000:]]

    assert pair.router.http.post(PATHS["chat"], content=iter(pieces)).status_code == 200
    (seen,) = pair.small.seen + pair.large.seen
    assert seen.body["messages"] == json.loads(body)["messages"]


def test_pipelined_requests_are_answered_in_order_until_one_asks_to_close(pair):
    def post(body, *headers):
        lines = [f"POST {PATHS['chat']} HTTP/1.1", f"content-length: {len(body)}", *headers]
        return "\r\n".join([*lines, "\r\n"]).encode() + body

    with socket.create_connection(("127.0.0.1", pair.router.http.base_url.port), 30) as client:
        client.sendall(post(BODY) + post(b"{") + post(BODY) + post(b"{", "connection: close"))
        with client.makefile("rb") as replies:
            statuses = []
            while line := replies.readline():
                headers = parse_headers(replies)
                assert json.loads(replies.read(int(headers["content-length"])))
                statuses.append((int(line.split()[1]), headers["connection"]))
    assert statuses == [(200, None), (400, None), (200, None), (400, "close")]


@pytest.mark.parametrize("sent", [b"", b"POST /v1/cha", b"GET / HTTP/1.1\r\n\r\nPOST"])
async def test_a_connection_whose_head_never_ends_is_closed(sent):
    async def app(scope, receive, send):
        await asyncio.sleep(0.2)
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    config = uvicorn.Config(app, timeout_keep_alive=0.1, log_config=None)
    config.load()
    state = uvicorn.server.ServerState()
    serving = asyncio.get_running_loop().create_server(
        lambda: ClientProtocol(config, state, {}), "127.0.0.1", 0
    )
    async with await serving as server, asyncio.timeout(30):
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        writer.write(sent)
        assert (await reader.read()).startswith(b"HTTP/1.1 204") == sent.startswith(b"GET")
        writer.close()


def test_an_upload_that_outlasts_the_shutdown_gets_a_503(new_backend, new_router):
    router = new_router([pool("p", new_backend()), decision("d", "p")], "--shutdown-timeout", 0.1)
    head = f"POST {PATHS['chat']} HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 9\r\n\r\n"

    with socket.create_connection(("127.0.0.1", router.http.base_url.port), 30) as client:
        client.sendall(head.encode())
        assert client.recv(999).startswith(b"HTTP/1.1 100")
        router.process.terminate()
        assert client.recv(999).startswith(b"HTTP/1.1 503")

    assert router.process.wait(30) == 0
    assert "Traceback" not in router.log


@pytest.mark.skipif(sys.platform != "linux", reason="reads another process's limits")
def test_the_router_takes_all_the_open_files_that_it_may(new_backend, new_router):
    manifests = [pool("p", new_backend()), decision("d", "p")]
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard - 1, hard))
    try:
        router = new_router(manifests)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    assert resource.prlimit(router.process.pid, resource.RLIMIT_NOFILE) == (hard, hard)
