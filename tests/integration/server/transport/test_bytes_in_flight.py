"""The bound on the request bodies that a router holds."""

import socket
import threading
from contextlib import ExitStack

import pytest

from saar_router.protocols.errors import ApiError
from saar_router.server._transport.body_room import BodyRoom
from tests.support.agent import Agent
from tests.support.backend import Raw
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import PATHS, eventually


@pytest.fixture
def backend(new_backend):
    return new_backend()


@pytest.fixture
def router(backend, new_router):
    return new_router([pool("p", backend), decision("d", "p")], "--max-bytes-in-flight", 1_000_000)


def test_unfinished_uploads_take_room_until_they_end(router):
    def large():
        return Agent(router).say("a" * 300_000)

    head = f"POST {PATHS['chat']} HTTP/1.1\r\ncontent-length: 300000\r\n\r\n".encode()
    with ExitStack() as uploads:
        for _ in range(2):
            upload = socket.create_connection(("127.0.0.1", router.http.base_url.port))
            uploads.enter_context(upload).sendall(head + bytes(299_000))
        router.http.get("/health")  # By its end the router has read what was sent before.
        refused = eventually(lambda: (reply := large()).status_code == 503 and reply)
        assert refused.json()["error"]["code"] == "too_many_in_flight"
        assert "1,000,000 bytes" in refused.text
        for path in (PATHS["messages"], "/v1/decision"):
            assert router.http.post(path, content=iter([bytes(100_000)] * 3)).status_code == 503
        assert Agent(router).say("a small one").status_code == 200

    eventually(lambda: Agent(router).say("a" * 2_000_000).status_code == 200)


def test_a_stream_gives_its_room_back_at_its_first_event(router, backend):
    resume, events = threading.Event(), Answer().events("chat", "m", usage=False)
    backend.default = Raw([events[0], resume, *events[1:]])
    message = [{"role": "user", "content": "a" * 300_000}]

    requests = [Agent(router, stream=True).request(message) for _ in range(6)]
    streams = [router.http.send(request, stream=True) for request in requests]
    resume.set()

    assert [stream.read() for stream in streams] == [b"".join(events)] * 6


@pytest.mark.parametrize(
    ("largest", "size", "fitting"), [(2**26, 200_000, 2683), (2**26, 2**26, 7), (2**30, 2**30, 7)]
)
def test_the_default_bound_holds_ordinary_traffic(largest, size, fitting):
    room = BodyRoom(None, largest)
    for _ in range(fitting):
        room.check(size, 0)
        room.held += size
    with pytest.raises(ApiError):
        room.check(size, 0)
