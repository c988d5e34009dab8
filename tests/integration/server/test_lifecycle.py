"""Starting, reloading, limits and shutdown."""

import os
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.agent import Agent
from tests.support.backend import Raw
from tests.support.manifests import decision, pool
from tests.support.metrics import Scrape
from tests.support.replies import Answer, parse_events
from tests.support.router import SAAR, eventually, route_of


def paused_stream(backend):
    """Makes the backend's streams wait, after their first event, for the Event returned."""
    resume, events = threading.Event(), Answer().events("chat", "m", usage=False)
    backend.default = Raw([events[0], resume, *events[1:]])
    return resume, b"".join(events)


def test_a_running_request_finishes_on_its_configuration(new_backend, new_router):
    old, new = new_backend(), new_backend()
    router = new_router([pool("old", old), decision("d", "old")])
    resume, whole = paused_stream(old)

    with ThreadPoolExecutor() as threads:
        running = threads.submit(Agent(router, stream=True).say, "hi")
        eventually(lambda: old.seen)
        router.reload([pool("new", new), decision("d", "new")])
        assert route_of(Agent(router).say("hi"))[0] == "new"
        resume.set()

    assert running.result().content == whole
    assert router.trace(running.result())["pool"] == "old"


def test_a_bad_file_keeps_the_last_good_configuration(new_backend, new_router):
    backend = new_backend()
    router = new_router([pool("p", backend), decision("d", "p")])

    for count, text in enumerate(["kind: [", "", yaml.safe_dump(decision("d", "missing"))], 1):
        router.file.write_text(text)
        eventually(lambda count=count: router.log.count("Keeping the last good") == count)
        assert route_of(Agent(router).say("hi"))[0] == "p"
    assert Scrape(router)("reload_failing", source="files") == 1
    router.reload([pool("q", backend), decision("d", "q")])
    assert route_of(Agent(router).say("hi"))[0] == "q"
    assert Scrape(router)("reload_failures_total", source="files") == 3
    assert Scrape(router)("reload_failing", source="files") == 0


def test_a_worker_that_cannot_start_fails_the_server(new_backend, new_router, redis_server):
    manifests = [pool("p", new_backend()), decision("d", "p")]
    router = new_router(manifests, "--workers", 2, "--redis-url", redis_server.url)
    eventually(lambda: router.log.count("startup complete") == 2)

    router.file.write_text("kind: [")
    os.kill(int(re.findall(r"Started server process \[(\d+)", router.log)[0]), signal.SIGKILL)

    assert router.process.wait(60) == 3


def test_many_slow_streams_reach_the_pool_together_up_to_the_limit(new_backend, new_router):
    backend = new_backend()
    router = new_router([pool("p", backend), decision("d", "p")], "--max-in-flight", 150)
    resume, whole = paused_stream(backend)

    with ThreadPoolExecutor(150) as threads:
        streams = [threads.submit(Agent(router, stream=True).say, "hi") for _ in range(150)]
        eventually(lambda: len(backend.seen) == 150)
        refused = Agent(router).say("one too many")
        dry_run = router.http.post("/v1/decision", content=refused.request.content)
        resume.set()

    assert {stream.result().content for stream in streams} == {whole}
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert dry_run.json()["error"]["code"] == "too_many_in_flight"


def test_input_past_a_limit_is_refused(pair, new_backend, new_router):
    with socket.create_connection(("127.0.0.1", pair.router.http.base_url.port)) as client:
        client.sendall(b"POST /v1/messages HTTP/1.1\r\ncontent-length: %d\r\n\r\n" % (2**26 + 1))
        assert client.recv(100).startswith(b"HTTP/1.1 413")
    with (
        socket.create_connection(("127.0.0.1", pair.router.http.base_url.port)) as client,
        pytest.raises(ConnectionError),
    ):
        client.sendall(b"GET /health HTTP/1.1\r\nx-endless: " + b"a" * 2**26)
    assert Agent(pair.router, session="s" * 513).say("hi").status_code == 400

    router = new_router([pool("p", new_backend())], env={"SAAR_MAX_BODY_BYTES": "1000"})
    for path in ("/v1/responses", "/v1/decision", "/v1/messages/count_tokens"):
        assert router.http.post(path, content=iter([b" " * 600] * 2)).status_code == 413


def test_memory_and_traces_stay_within_their_bounds(new_backend, new_router):
    manifests = [pool("p", new_backend()), decision("d", "p")]
    router = new_router(manifests, "--max-sessions", 5, "--max-traces", 8)
    agents = [Agent(router) for _ in range(20)]
    for agent in agents:
        agent.say("hi")

    assert len(router.http.get("/v1/router_replay").json()["data"]) == 8
    assert route_of(agents[-1].say("again"))[1] == "preferred_is_current"
    assert route_of(agents[0].say("again"))[1] == "new_session"


@pytest.mark.parametrize("in_time", [True, False])
def test_sigterm_makes_the_router_unready_and_lets_streams_finish(new_backend, new_router, in_time):
    backend = new_backend()
    manifests = [pool("p", backend), decision("d", "p")]
    router = new_router(manifests, "--shutdown-timeout", 60 if in_time else 0.2)
    resume, whole = paused_stream(backend)
    request = Agent(router, stream=True).request([{"role": "user", "content": "hi"}])
    response = router.http.send(request, stream=True)

    router.process.terminate()
    if in_time:
        eventually(lambda: router.http.get("/ready").status_code == 503)
        assert router.http.get("/health").headers["connection"] == "close"
        resume.set()
        assert response.read() == whole
    else:
        assert parse_events(response.read())[-1]["error"]["code"] == "shutting_down"
    assert router.process.wait(30) == 0


def test_an_unready_router_serves_until_its_shutdown_delay_is_over(new_backend, new_router):
    router = new_router([pool("p", new_backend()), decision("d", "p")], "--shutdown-delay", 600)

    router.process.terminate()

    eventually(lambda: router.http.get("/ready").status_code == 503)
    assert Agent(router).say("hi").status_code == 200
    router.process.kill()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--workers", "2"], "needs --redis-url"),
        (["--api-keys-file", "absent"], "absent: No such file"),
        (["--routing-log-file", "absent/log"], "absent/log: No such file"),
        (["-f", "absent.yaml"], "absent.yaml: No such file"),
    ],
)
def test_a_bad_start_says_why(tmp_path, flags, cause):
    (tmp_path / "m.yaml").write_text(yaml.safe_dump(pool("p", vllm={})))
    command = [SAAR, "serve", "-f", "m.yaml", "--port", "0", *flags]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    assert result.returncode != 0
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
