"""Router processes that share a Redis act as one router."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import pytest

from saar_router.memory.redis.scripts import CLAIM, READ, WRITE
from tests.support.agent import Agent
from tests.support.backend import Raw, failure
from tests.support.redis import RedisServer
from tests.support.relay import Relay
from tests.support.replies import Answer
from tests.support.router import PATHS, eventually, route_of
from tests.support.site import EASY, HARD, Site, open_loop, via

every_api = pytest.mark.parametrize("api", PATHS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def running_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    with RedisServer(folder) as redis, Relay(redis.port) as relay, Site(folder) as site:
        site.redis, site.relay = redis, relay
        site.a, site.b = site.start_routers(relay.url, [], [])
        yield site


@pytest.fixture
def site(running_site):
    running_site.reset()
    running_site.relay.reply_delay = 0
    return running_site


def flights_with(site, *scripts):
    return [f for f in site.relay.flights if any(script.encode() in f for script in scripts)]


def test_a_session_keeps_its_pool_and_replica_and_is_counted_once(site):
    agent = open_loop(site.a)

    routes = [route_of(via(r, agent).say("More", EASY)) for r in islice(cycle([site.b, site.a]), 9)]

    assert set(routes) == {("large", "price_exceeds_gain")}
    assert sorted(len(backend.seen) for backend in site.backends) == [0, 0, 10]
    replay = f"/v1/router_replay?session_id={agent.session}"
    eventually(lambda: len(site.a.http.get(replay).json()["data"]) == 10)
    stats = site.b.http.get(f"/v1/routing/session-stats?session_id={agent.session}").json()
    assert (stats["total_calls"], stats["total_prompt_tokens"]) == (10, 1000)


@every_api
@streamed_or_not
@pytest.mark.parametrize("session", [True, False], ids=["session", "no session"])
def test_a_tool_loop_holds_on_the_other_router(site, api, stream, session):
    site.always_call_tools()
    agent = open_loop(site.a, EASY, api=api, stream=stream, session=session)

    for router in (site.b, site.a, site.b):
        assert route_of(via(router, agent).answer_tools(HARD)) == ("small", "tool_loop_lock")


def test_a_response_chain_stays_on_its_replica(site):
    previous = Agent(site.a, "responses", session=False).say("First", HARD).json()["id"]

    for router in islice(cycle([site.b, site.a]), 8):
        agent = Agent(router, "responses", session=False)
        response = agent.say("Next", EASY, previous_response_id=previous)
        assert route_of(response) == ("large", "provider_state_lock")
        previous = response.json()["id"]

    assert site.b.http.get(f"/v1/responses/{previous}").status_code == 200
    assert sorted(len(backend.seen) for backend in site.backends) == [0, 0, 10]


def race(site, agent, demands):
    """Sends the agent's next turn once for each demand, all at once, over both routers."""
    racers = [via(router, agent.branch()) for router in (site.a, site.b) * (len(demands) // 2)]
    with ThreadPoolExecutor(len(racers)) as threads:
        return list(threads.map(lambda racer, demand: racer.say("Go", demand), racers, demands))


def test_racing_first_requests_agree(site):
    site.relay.reply_delay = 0.03

    def both_routers_claimed():
        site.relay.flights.clear()
        responses = race(site, Agent(site.a, model="sticky"), [EASY, HARD] * 4)
        assert len({route_of(response)[0] for response in responses}) == 1
        assert [route_of(response)[1] for response in responses].count("new_session") == 1
        return len(flights_with(site, CLAIM)) > 1

    for _ in range(3):
        eventually(both_routers_claimed)


def test_racing_upgrades_are_one_switch(site):
    agent = open_loop(site.a, EASY)
    site.relay.reply_delay = 0.03

    routes = sorted(map(route_of, race(site, agent, [HARD] * 8)))

    assert routes == [("large", "gain_exceeds_price"), *[("large", "preferred_is_current")] * 7]


def test_a_move_that_no_pool_accepted_is_undone_for_every_router(site):
    agent = open_loop(site.a, EASY)
    site.large.default = site.spare.default = failure(400)

    assert agent.say("Harder", HARD).status_code == 400
    assert route_of(via(site.b, agent).say("Easy", EASY)) == ("small", "preferred_is_current")


@every_api
@streamed_or_not
def test_a_turn_that_stays_waits_for_two_round_trips(site, api, stream):
    site.always_call_tools()
    agent = open_loop(site.a, api=api, stream=stream)
    site.relay.reply_delay = 0.05

    def answered_before_the_reply():
        site.relay.flights.clear()
        assert route_of(agent.answer_tools(EASY)) == ("large", "tool_loop_lock")
        return flights_with(site, READ, CLAIM, WRITE)

    # On a busy machine, a write that no client waits for may be answered in time too.
    eventually(lambda: len(answered_before_the_reply()) == 2)
    assert not flights_with(site, CLAIM)


def test_a_client_that_leaves_during_a_read_passes_its_state_to_nobody(site):
    leaver, other = open_loop(site.b, HARD), open_loop(site.b, EASY)
    body = leaver.request([{"role": "user", "content": "Bye"}]).content
    head = f"POST {PATHS['chat']} HTTP/1.1\r\nx-session-id: {leaver.session}\r\n"
    site.relay.reply_delay = 0.1

    for _ in range(3):
        with socket.create_connection(("127.0.0.1", site.a.http.base_url.port)) as client:
            client.sendall(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        assert route_of(via(site.a, other).say("Hi", EASY)) == ("small", "preferred_is_current")
    assert route_of(via(site.a, leaver).say("Hi", HARD)) == ("large", "preferred_is_current")


def test_every_key_has_a_version_only_totals_last_and_none_holds_text(site):
    site.always_call_tools()
    for api in PATHS:
        agent = Agent(site.a, api)
        agent.say("A private word")
        site.a.trace(agent.answer_tools(output="A private result"))

    redis = site.redis.client
    assert all(key.startswith(b"saar:1:") for key in redis.scan_iter())
    lasting = {key for key in redis.scan_iter() if redis.ttl(key) == -1}
    lasting -= set(redis.scan_iter("saar:1:{spend1:*}days*"))
    assert lasting == {b"saar:1:{ledger}" + name for name in (b"table:totals", b"lasting", b"rows")}
    redis.config_set("rdbcompression", "no")
    redis.save()
    stored = (site.redis.folder / "dump.rdb").read_bytes()
    assert b"tool_loop_lock" in stored
    assert b"private" not in stored


def test_callers_stay_apart_across_routers_on_a_cluster(tmp_path, redis_cluster):
    keys = tmp_path / "keys"
    keys.write_text("red:sk-red\nred:sk-red-2\nblue:sk-blue\nops:sk-ops:admin\n")
    red, red_2, blue, ops = ({"x-api-key": f"sk-{n}"} for n in ("red", "red-2", "blue", "ops"))
    with Site(tmp_path) as site:
        a, b = site.start_routers(redis_cluster.url, *[["--api-keys-file", keys]] * 2)
        site.always_call_tools()
        agent = Agent(a, "responses", headers=red)
        first = agent.say("Task", HARD)
        twin = via(b, agent.branch())

        twin.headers = agent.headers | blue
        assert route_of(twin.answer_tools(EASY)) == ("small", "owner_unknown")
        assert twin.say("Hi", previous_response_id=first.json()["id"]).status_code == 400
        agent.headers |= red_2
        assert route_of(via(b, agent).answer_tools(EASY)) == ("large", "tool_loop_lock")

        a.trace(first, headers=red)
        replay, stored = first.headers["x-vsr-replay-id"], first.json()["id"]
        for key, status, calls in ((red, 200, 2), (blue, 404, 1), (ops, 200, 3)):
            assert b.http.get(f"/v1/router_replay/{replay}", headers=key).status_code == status
            assert b.http.get(f"/v1/responses/{stored}", headers=key).status_code == status
            assert b.http.get("/v1/stats", headers=key).json()["total"]["calls"] == calls


def test_workers_share_their_locks_and_finish_their_streams(tmp_path, redis_server):
    with Site(tmp_path) as site:
        [router] = site.start_routers(redis_server.url, ["--workers", 2])
        site.always_call_tools()

        def play_loop(_):
            agent = open_loop(router, headers={"connection": "close"})
            return {route_of(agent.answer_tools(EASY)) for _ in range(4)}

        def both_workers_served():
            with ThreadPoolExecutor(8) as threads:
                routes = set.union(*threads.map(play_loop, range(8)))
            assert routes == {("large", "tool_loop_lock")}
            # A worker opens its three connections when it first needs them; one more is this one.
            return len(redis_server.client.client_list()) >= 7

        eventually(both_workers_served, seconds=120)

        resume, events = threading.Event(), Answer().events("chat", "m", usage=False)
        site.small.will(Raw([events[0], resume, *events[1:]]))
        request = Agent(router, stream=True).request([{"role": "user", "content": "Hi"}], EASY)
        response = router.http.send(request, stream=True)
        router.process.terminate()
        eventually(lambda: router.log.count("Shutting down; requests") == 2)
        resume.set()
        assert response.read() == b"".join(events)
        assert router.process.wait(60) == 0
