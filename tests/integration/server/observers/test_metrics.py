"""What /metrics counts, in one process and in several."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agent import Agent
from tests.support.backend import Raw, failure
from tests.support.manifests import decision, pool
from tests.support.metrics import Scrape
from tests.support.replies import Answer
from tests.support.router import eventually

CLOSE = {"connection": "close"}


@pytest.fixture
def pools(new_backend):
    small, large = new_backend(), new_backend()
    manifests = [
        pool("small", small, quality=0.3, price={"input": 1, "cachedInput": 0.5, "output": 2}),
        pool("large", large, quality=0.95, price={"input": 10, "cachedInput": 1, "output": 20}),
        decision("general", "small", "large", models=["auto", "any-*"]),
    ]
    return small, large, manifests


def test_a_session_is_counted_as_the_statistics_count_it(pools, new_router):
    small, large, manifests = pools
    router = new_router(manifests)
    agent = Agent(router, stream=True)
    small.will(Answer(calls=["call"], prompt=100), Answer(prompt=200, cached=90))
    agent.say("hi", 0.1)
    agent.answer_tools()
    large.will(Answer(calls=["other"], prompt=300))
    agent.say("harder", 0.9)
    large.default = failure(500)
    assert agent.answer_tools().status_code == 503
    assert agent.say("hi", model="missing").status_code == 404

    read, stats = Scrape(router), router.http.get("/v1/stats").json()

    assert read("requests_total", pool="small", decision="general", api="chat", status="200") == 2
    assert read("requests_total", pool="large", status="503") == 1
    assert read("errors_total", pool="large", code="owner_unavailable") == 1
    assert read("rejected_requests_total", code="model_not_found") == 1
    assert read("reasons_total", reason="tool_loop_lock") == 2
    assert read("switches_total", **{"from": "small", "to": "large"}) == 1
    assert [read("locks_refused_total", pool=name) for name in ("small", "large")] == [0, 1]
    assert read("failed_attempts_total", pool="large") == len(large.seen) - 1
    assert read("tokens_total", kind="prompt") == stats["total"]["prompt_tokens"] == 600
    assert read("tokens_total", pool="small", kind="cached") == 90
    assert read("cost_total", pool="large") == pytest.approx((300 * 10 + 10 * 20) / 1e6)
    assert read("cost_total") == pytest.approx(stats["total"]["cost"])
    assert read("baseline_cost_total") == pytest.approx(stats["total"]["baseline_cost"])
    assert read("assessed_turns_total") == stats["total"]["assessed_turns"] == 3
    assert read("short_turns_total") == stats["total"]["short_turns"]
    assert read("overhead_seconds_count") == read("overhead_seconds_bucket", le="+Inf") == 4
    assert read("time_to_first_token_seconds_count") == read("request_duration_seconds_count") == 3
    assert 0 < read("time_to_first_token_seconds_sum") <= read("request_duration_seconds_sum")

    assert [agent.answer_tools().status_code for _ in range(2)] == [503, 503]
    read = Scrape(router)
    assert [read("pool_healthy_replicas", pool=name) for name in ("small", "large")] == [1, 0]
    assert read("replica_healthy", replica=f"127.0.0.1:{large.port}") == 0


def test_nothing_that_a_request_holds_makes_a_new_series(pools, new_router):
    small, _, manifests = pools
    router = new_router(manifests)

    def send_with(word):
        Agent(router, session=word, model=f"any-{word}").say(word, 0.1)
        Agent(router, model=word).say(word)
        router.http.get(f"/{word}")
        router.http.post("/v1/messages", content=word)
        body = json.dumps({"error": {"code": word, "type": word, "message": word}}).encode()
        small.will(Raw([body], 400, {"content-type": "application/json"}))
        Agent(router).say(word, 0.1)
        return Scrape(router)

    assert send_with("first").series == send_with("second").series


def test_any_worker_answers_for_all(pools, new_router, redis_server):
    small, _, manifests = pools
    router = new_router(
        manifests, "--workers", 2, "--redis-url", redis_server.url, "--log-format", "json"
    )
    eventually(lambda: Scrape(router)("workers") == 2, seconds=120)

    def workers_that_served():
        """Each worker warns once of a request without a session."""
        lines = [json.loads(line) for line in router.log.splitlines()]
        return {line["pid"] for line in lines if "without a session id" in line["message"]}

    def say(_=None):
        return Agent(router, session=False, headers=CLOSE).say("hi", 0.1).status_code

    release = threading.Event()
    with ThreadPoolExecutor(8) as threads:
        eventually(lambda: list(threads.map(say, range(8))) and len(workers_that_served()) == 2)
        whole = json.dumps(Answer().body("chat", "small-model")).encode()
        small.default = Raw([release, whole], headers={"content-type": "application/json"})
        held = threads.map(say, range(8))
        try:
            eventually(lambda: Scrape(router)("pool_requests_in_flight", pool="small") == 8)
        finally:
            release.set()
        assert set(held) == {200}
    served = len(small.seen)

    eventually(lambda: Scrape(router)("requests_total") == served)
    eventually(lambda: Scrape(router)("pool_requests_in_flight") == 0)
    for read in (Scrape(router) for _ in range(10)):
        assert read("requests_total") == read("overhead_seconds_count") == served
        assert read("pool_healthy_replicas", pool="small") == 1

    os.kill(workers_that_served().pop(), signal.SIGKILL)
    eventually(lambda: router.log.count("Application startup complete") == 3, seconds=120)
    eventually(lambda: Scrape(router)("workers") == 2)
    assert Scrape(router)("requests_total") == served
