"""What a replica's answers do to its share of the calls, whoever made them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.support.agent import Agent
from tests.support.backend import Raw, failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import eventually


def slowly(seen):
    body = json.dumps(Answer().body("chat", "m")).encode()
    return Raw([0.1, body], headers={"content-type": "application/json"})


@pytest.fixture
def serve(new_backend, new_router):
    def start(*behaviours, flags=()):
        backends = [new_backend() for _ in behaviours]
        for backend, behaviour in zip(backends, behaviours, strict=True):
            backend.default = behaviour
        return new_router([pool("p", *backends), decision("d", "p")], *flags), backends

    return start


@pytest.mark.parametrize("status", [429, 404, 400])
def test_replicas_that_fail_fast_do_not_attract_new_sessions(serve, status):
    router, backends = serve(*[failure(status)] * 3, *[slowly] * 5)
    with ThreadPoolExecutor(16) as threads:
        replies = list(threads.map(lambda _: Agent(router).say("hi"), range(300)))
    assert sum(not reply.is_success for reply in replies) < 30
    assert sum(len(backend.seen) for backend in backends[:3]) < 60


def test_a_wrong_model_name_is_still_the_clients_404(serve):
    router, backends = serve(*[failure(404)] * 3)
    assert Agent(router).say("hi").status_code == 404
    assert sum(len(backend.seen) for backend in backends) == 2


def test_added_replicas_take_sessions_from_crowded_ones(new_backend, new_router):
    backends = [new_backend() for _ in range(4)]
    for backend in backends:
        backend.default = slowly
    router = new_router([pool("p", *backends[:2]), decision("d", "p")])
    is_over = threading.Event()

    def work(agent):
        while not is_over.is_set():
            agent.history.clear()
            agent.say("next").raise_for_status()

    with ThreadPoolExecutor(24) as threads:
        sessions = [threads.submit(work, Agent(router)) for _ in range(24)]
        try:
            eventually(lambda: len(backends[0].seen) > 36)
            router.reload([pool("p", *backends), decision("d", "p")])
            eventually(lambda: all(len(backend.seen) > 10 for backend in backends[2:]))
        finally:
            is_over.set()
    assert not any(session.exception() for session in sessions)


def test_a_replica_that_never_answers_loses_its_share(serve):
    router, (silent, _) = serve(Raw([threading.Event()]), Answer())
    for _ in range(50):
        request = Agent(router).request([{"role": "user", "content": "hi"}])
        request.extensions["timeout"] = httpx.Timeout(0.4).as_dict()
        with suppress(httpx.ReadTimeout):
            router.http.send(request)
    assert len(silent.seen) < 10


def test_a_pool_that_is_overloaded_all_over_is_not_called_again_and_again(serve):
    router, backends = serve(*[failure(429)] * 3)
    assert {Agent(router).say("hi").status_code for _ in range(100)} == {429}
    assert sum(len(backend.seen) for backend in backends) < 150


@pytest.mark.parametrize("status", [600, 999])
def test_a_status_that_http_lacks_is_a_502(serve, status):
    router, _ = serve(failure(status))
    assert Agent(router).say("hi").status_code == 502
    assert router.http.get("/v1/responses/resp_1").status_code == 502


@pytest.mark.parametrize("window", [-1, 0, 10**30])
def test_a_window_that_makes_no_sense_is_unknown(new_backend, new_router, window):
    backend = new_backend()
    backend.models = [{"id": "p-model", "max_model_len": window}]
    router = new_router([pool("p", backend), decision("d", "p")])
    assert Agent(router).say("hello there").status_code == 200
    assert "max_model_len" not in router.http.get("/v1/models/p").json()


def test_judges_avoid_a_failing_replica_too(new_backend, new_router):
    worker, broken, sound = new_backend(), new_backend(), new_backend()
    broken.default = failure(500)
    judged = decision("d", "a", "b", selector={"type": "Classifier", "judge": {"pool": "judge"}})
    router = new_router(
        [pool("a", worker), pool("b", worker), pool("judge", broken, sound), judged]
    )
    for _ in range(40):
        Agent(router).say("hi")
    assert len(broken.seen) < 8


def test_a_token_count_is_load(serve):
    gate = threading.Event()
    router, _ = serve(Raw([gate, b'{"input_tokens": 7}']))
    body = {"model": "auto", "messages": [{"role": "user", "content": "hi"}]}
    with ThreadPoolExecutor(1) as threads:
        counting = threads.submit(router.http.post, "/v1/messages/count_tokens", json=body)
        eventually(lambda: 'in_flight{pool="p"} 1' in router.http.get("/metrics").text)
        gate.set()
    assert counting.result().json() == {"input_tokens": 7}
