"""Each fault of Redis, as the clients of real routers see it."""

import re
from contextlib import contextmanager
from uuid import uuid4

import pytest

from tests.support.agent import Agent
from tests.support.backend import CUT, Raw
from tests.support.redis import RedisServer, wait_for
from tests.support.relay import Relay
from tests.support.replies import Answer
from tests.support.router import eventually, route_of
from tests.support.site import EASY, HARD, Site, open_loop, via

LOCKED = ("large", "tool_loop_lock")
BROKEN_CALL = Raw([*Answer(calls=["call_0"]).events("chat", "m")[:3], 0.05, CUT])


@pytest.fixture(scope="module")
def running_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outages")
    with RedisServer(folder, "appendonly yes", "appendfsync no") as redis, Site(folder) as site:
        site.redis = redis
        site.routers = site.start_routers(redis.url, [], [], ["--on-memory-loss", "serve"])
        site.a, site.b, site.lenient = site.routers
        yield site


@pytest.fixture
def site(running_site):
    running_site.reset()
    running_site.always_call_tools()
    for router in running_site.routers:
        eventually(lambda router=router: router.http.get("/v1/stats").is_success)
    # A loop crosses all the routers only when each has its connection back.
    agent = open_loop(running_site.a)
    for router in running_site.routers[::-1]:
        eventually(lambda r=router: route_of(via(r, agent).answer_tools()) == LOCKED)
    return running_site


@contextmanager
def stopped(redis):
    redis.stop()
    try:
        yield
    finally:
        redis.start()


def retried(send):
    """The first response that is no 503, as a client that honours Retry-After gets it."""
    return eventually(lambda: (response := send()).status_code != 503 and [response])[0]


def has_settled(router):
    result = {"role": "tool", "tool_call_id": "unseen", "content": ""}
    trace = router.http.post("/v1/decision", json={"model": "auto", "messages": [result]})
    return trace.is_success and not trace.json()["memory_degraded"]


def assert_held_back(response):
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert response.json()["error"]["code"] == "memory_unavailable"


@pytest.mark.parametrize("fault", [stopped, RedisServer.frozen, RedisServer.out_of_memory])
def test_in_an_outage_free_turns_are_served_and_no_lock_breaks(site, fault):
    a, b = site.a, site.b
    known, earlier = open_loop(a), open_loop(a)
    # This session's record of call_0 is about to be out of date.
    moved = open_loop(a, EASY)
    moved.history[-1] = {"role": "assistant", "content": "Done."}

    with fault(site.redis):
        assert route_of(known.answer_tools(EASY)) == LOCKED
        if fault is RedisServer.out_of_memory:
            assert route_of(via(b, earlier).answer_tools(EASY)) == LOCKED
        assert route_of(moved.say("Harder", HARD))[0] == "large"
        chain = Agent(a, "responses")
        state = {"previous_response_id": chain.say("Task", HARD).json()["id"]}

        for agent in (known, moved):
            assert_held_back(via(b, agent).answer_tools(EASY))
        assert_held_back(via(b, chain).say("Next", EASY, **state))
        guessed = via(site.lenient, open_loop(a)).answer_tools(EASY)
        assert route_of(guessed) == ("small", "owner_unknown")
        for router in site.routers:
            assert router.http.get("/ready").is_success
            assert router.http.get("/health").is_success
        assert re.search(r"^saar_memory_errors_total [1-9]", a.http.get("/metrics").text, re.M)

    for agent in (known, moved):
        assert route_of(retried(lambda agent=agent: agent.answer_tools(EASY))) == LOCKED
    resumed = retried(lambda: chain.say("Next", EASY, **state))
    assert route_of(resumed) == ("large", "provider_state_lock")

    def counted():
        stats = b.http.get("/v1/routing/session-stats", params={"session_id": known.session})
        return stats.json().get("total_calls") == 3

    eventually(counted)
    assert "Traceback" not in a.log + b.log


def test_after_an_empty_restart_routers_write_back_what_they_know_and_mark_each_guess(site):
    (gone,) = site.start_routers(site.redis.url, [])
    known, unknown = open_loop(site.a), open_loop(gone)
    known_chain, chain = Agent(site.a, "responses"), Agent(gone, "responses")
    known_state = {"previous_response_id": known_chain.say("Task", HARD).json()["id"]}
    state = {"previous_response_id": chain.say("Task", HARD).json()["id"]}
    gone.close()

    with stopped(site.redis):
        site.redis.erase()
        assert site.b.http.get("/v1/stats").json()["error"]["code"] == "memory_unavailable"

    eventually(lambda: "which this router wrote again" in site.a.log)
    assert route_of(retried(lambda: via(site.b, known).answer_tools(EASY))) == LOCKED
    resumed = retried(lambda: via(site.b, known_chain).say("Next", EASY, **known_state))
    assert route_of(resumed) == ("large", "provider_state_lock")
    guessed = retried(lambda: via(site.b, unknown).answer_tools(EASY))
    assert route_of(guessed) == ("small", "owner_unknown")
    assert route_of(via(site.a, unknown).answer_tools(HARD)) == ("small", "tool_loop_lock")
    refused = retried(lambda: via(site.b, chain).say("Next", **state))
    assert refused.json()["error"]["code"] == "previous_response_not_found"


def test_the_call_of_a_broken_reply_does_not_pass_for_that_of_the_resent_one(site):
    agent = Agent(site.a, stream=True)
    site.small.will(BROKEN_CALL)
    assert b'"error"' in agent.branch().say("Task", EASY).content

    with site.redis.frozen():
        assert route_of(via(site.b, agent).say("Task", HARD))[0] == "large"
        assert_held_back(via(site.a, agent).answer_tools(EASY))

    assert route_of(retried(lambda: agent.answer_tools(EASY))) == LOCKED


def test_a_broken_replys_call_is_sure_until_redis_may_have_been_replaced(site):
    eventually(lambda: has_settled(site.a) and has_settled(site.b))
    events = Answer(calls=["call_0"]).events("chat", "m")
    site.large.default = site.spare.default = Raw([*events[:3], 0.05, *events[3:]])
    whole = open_loop(site.a, stream=True)
    agent = Agent(site.a, stream=True, session=False)
    site.small.will(BROKEN_CALL)
    agent.say(f"Task {uuid4().hex}", EASY)

    assert route_of(via(site.b, agent.branch()).answer_tools(HARD)) == ("small", "tool_loop_lock")
    site.redis.client.client_kill_filter(_type="normal")
    assert route_of(retried(lambda: agent.answer_tools(HARD))) == ("small", "owner_assumed")
    assert route_of(whole.answer_tools(EASY)) == LOCKED


def test_a_guess_stays_marked_when_its_reply_breaks_and_it_is_resent(site):
    agent = open_loop(site.a, stream=True)
    site.redis.client.flushall()
    site.small.will(BROKEN_CALL)

    first = retried(lambda: via(site.b, agent.branch()).answer_tools(EASY))
    assert route_of(first) == ("small", "owner_unknown")
    assert route_of(via(site.b, agent).answer_tools(HARD)) == ("small", "owner_assumed")
    assert route_of(agent.answer_tools(HARD)) == ("small", "tool_loop_lock")


def test_a_router_that_starts_during_an_outage_is_ready_and_joins_later(site):
    agent = open_loop(site.a)
    with stopped(site.redis):
        [late] = site.start_routers(site.redis.url, [])
        assert route_of(Agent(late).say("Hi", EASY)) == ("small", "new_session")
        assert_held_back(via(late, agent).answer_tools(EASY))

    assert route_of(retried(lambda: agent.answer_tools(EASY))) == LOCKED


def test_writes_leave_a_primary_that_was_demoted_and_stays_up(tmp_path):
    with (
        RedisServer(tmp_path) as old,
        RedisServer(tmp_path) as new,
        Relay(old.port) as service_name,
        Site(tmp_path) as site,
    ):
        a, b = site.start_routers(service_name.url, [], [])
        site.always_call_tools()
        new.client.replicaof("127.0.0.1", old.port)
        agent = open_loop(a)
        assert route_of(via(b, agent).answer_tools(EASY)) == LOCKED
        written = old.client.info("replication")["master_repl_offset"]
        wait_for(lambda: new.is_in_sync() and new.client.info()["slave_repl_offset"] >= written)

        new.client.replicaof("NO", "ONE")
        old.client.replicaof("127.0.0.1", new.port)
        service_name.port = new.port

        for router in (a, b, a, b):
            assert route_of(retried(lambda r=router: via(r, agent).answer_tools(EASY))) == LOCKED
        assert "read-only replica" in a.log
