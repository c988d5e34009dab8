"""Pools that fail, stall, overflow and break off."""

import socket
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.agent import Agent
from tests.support.backend import CUT, Raw, failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer, event, parse_events
from tests.support.router import PATHS, eventually, route_of

APIS = list(PATHS)
EASY, HARD = 0.05, 0.95


@pytest.fixture
def site(new_backend, new_router):
    def start(*flags, small=(), large=(), large_ref=(), **spec):
        backends = SimpleNamespace(small=new_backend(), large=new_backend())
        manifests = [
            pool("small", backends.small, quality=0.1, **dict(small)),
            pool("large", backends.large, quality=0.9, **dict(large)),
            decision("d", "small", {"name": "large", **dict(large_ref)}, **spec),
        ]
        return SimpleNamespace(router=new_router(manifests, *flags), **vars(backends))

    return start


def test_an_unlocked_turn_tries_another_replica_then_another_pool(new_backend, new_router):
    first, second, other = new_backend(), new_backend(), new_backend()
    pools = [pool("small", first, second, quality=0.1), pool("large", other, quality=0.9)]
    router = new_router([*pools, decision("d", "small", "large")])
    first.default = second.default = failure(503)

    response = Agent(router, stream=True).say("hi", EASY)

    assert (response.status_code, route_of(response)[0]) == (200, "large")
    assert [len(backend.seen) for backend in (first, second, other)] == [1, 1, 1]
    assert [a["status"] for a in router.trace(response)["failed_attempts"]] == [503, 503]


def test_retries_share_one_budget(site):
    pools = site()
    pools.small.default = pools.large.default = failure(500, "broken")

    response = Agent(pools.router).say("hi")

    assert (response.status_code, response.json()["error"]["message"]) == (500, "broken")
    assert len(pools.small.seen) + len(pools.large.seen) == 3
    assert pools.router.trace(response)["status"] == 500


def test_a_back_off_hint_reaches_the_client_and_one_is_always_given(site):
    pools = site()
    for hint, expected in (({"retry_after": "7"}, "7"), ({}, "1"), ({"retry_after": "nan"}, "nan")):
        pools.small.default = pools.large.default = failure(429, **hint)
        response = Agent(pools.router).say("hi")
        assert (response.status_code, response.headers["retry-after"]) == (429, expected)


def test_client_mistakes_are_not_retried_and_harm_no_health(pair):
    pair.small.will(*[failure(400)] * 20)

    assert {Agent(pair.router).say("hi", EASY).status_code for _ in range(20)} == {400}
    assert route_of(Agent(pair.router).say("hi", EASY)) == ("small", "new_session")
    assert (len(pair.small.seen), len(pair.large.seen)) == (21, 0)


def test_a_switch_that_no_pool_accepted_does_not_last(site):
    pools = site()
    agent = Agent(pools.router)
    agent.say("hi", EASY)
    pools.large.default = failure(400)

    refused, following = agent.say("hard", HARD), agent.say("easy", EASY)

    assert route_of(refused) == ("large", "gain_exceeds_price")
    assert route_of(following) == ("small", "preferred_is_current")
    assert pools.router.http.get("/v1/stats").json()["total"]["switches"] == 0


def test_fallback_skips_a_pool_that_is_too_small(site):
    pools = site(small={"contextLength": 100})
    pools.large.default = failure(502, "the original failure")

    response = Agent(pools.router).say("long " * 500, HARD)

    assert (response.status_code, response.json()["error"]["message"]) == (
        502,
        "the original failure",
    )
    assert not pools.small.seen


def test_a_pool_without_fallback_is_used_only_when_preferred(site):
    pools = site(small={"contextLength": 100}, large_ref={"fallback": False})
    pools.small.default = failure(503)

    assert Agent(pools.router).say("hi", EASY).status_code == 503
    too_long = Agent(pools.router).say("long " * 500, EASY)
    assert too_long.json()["error"]["code"] == "context_length_exceeded"
    assert not pools.large.seen
    assert Agent(pools.router).say("hi", HARD).status_code == 200


def test_a_pool_without_replicas_gets_a_retryable_503(new_router):
    router = new_router([pool("gpu", vllm={}), decision("d", "gpu")])

    for model in ("auto", "gpu"):
        response = Agent(router, model=model).say("hi")
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        assert "gpu has no endpoints" in response.json()["error"]["message"]
    assert "no endpoints outside a cluster" in router.log


def test_a_dead_replica_is_ejected_and_returns(site):
    pools = site()
    pools.small.stop()

    assert {route_of(Agent(pools.router).say("hi", EASY))[0] for _ in range(3)} == {"large"}
    assert pools.router.trace(Agent(pools.router).say("hi", EASY))["failed_attempts"] == []
    pools.small.start()
    eventually(lambda: route_of(Agent(pools.router).say("hi", EASY))[0] == "small")


def test_a_locked_turn_waits_for_its_owner_and_recovers(site):
    pools = site()
    agent = Agent(pools.router)
    pools.large.will(Answer(calls=["c"]), *[failure(500)] * 3)
    agent.say("hi", HARD)

    refused, served = agent.answer_tools(EASY), agent.answer_tools(EASY)

    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert route_of(refused) == route_of(served) == ("large", "tool_loop_lock")
    assert served.status_code == 200
    assert not pools.small.seen


def test_a_lock_allows_another_replica_for_a_tool_loop_only(new_backend, new_router):
    replicas = [new_backend(), new_backend()]
    router = new_router([pool("p", *replicas), decision("d", "p")])
    for replica in replicas:
        replica.default = lambda _: Answer(calls=["c"])
    agent = Agent(router, "responses")
    state = {"previous_response_id": agent.say("hi").json()["id"]}
    other, issuer = sorted(replicas, key=lambda replica: len(replica.seen))
    issuer.default = failure(429, retry_after="7")

    waiting = agent.branch().say("more", **state)
    assert (waiting.status_code, waiting.headers["retry-after"]) == (503, "7")
    assert not other.seen
    assert route_of(agent.answer_tools()) == ("p", "tool_loop_lock")
    assert len(other.seen) == 1

    issuer.default = failure(404, "restarted, and so without its store")
    assert agent.say("more", **state).json()["error"]["code"] == "previous_response_not_found"


def test_failed_calls_eject_a_replica_that_passes_its_probes_and_overload_does_not(site):
    pools = site()
    for status, is_ejected in ((429, False), (500, True)):
        pools.small.default = failure(status)
        for _ in range(4):
            assert route_of(Agent(pools.router).say("hi", EASY))[0] == "large"
        assert ("3 failed calls" in pools.router.log) == is_ejected
    pools.small.reset()
    eventually(lambda: route_of(Agent(pools.router).say("hi", EASY))[0] == "small")


@pytest.mark.parametrize(("after", "expected"), [(0, "owner_rerouted"), (3600, "tool_loop_lock")])
def test_reroute_frees_a_tool_loop_after_its_time_and_never_provider_state(site, after, expected):
    pools = site(session={"ownerUnavailable": {"action": "Reroute", "afterSeconds": after}})
    agent = Agent(pools.router, "responses")
    pools.large.will(Answer(calls=["c"], id="resp_1"))
    pools.large.default = failure(503)
    agent.say("hi", HARD)

    assert agent.branch().answer_tools(previous_response_id="resp_1").status_code == 503
    assert route_of(agent.answer_tools())[1] == expected


OVERFLOWS = [
    (400, "This model's maximum context length is 2048 tokens. However, you requested more."),
    (400, "Input length (3000) exceeds model's maximum context length (2048)."),
    (400, "The engine prompt length 3000 exceeds the max_model_len 2048."),
    (400, "max_tokens=9000 cannot be greater than max_model_len=2048."),
    (400, "request (3031 tokens) exceeds the available context size (2048 tokens)"),
    (400, "prompt is too long: 3000 tokens > 2048 maximum"),
    (500, "This model's maximum context length is 2048 tokens."),
]


@pytest.mark.parametrize(("status", "wording"), OVERFLOWS)
def test_an_overflow_moves_a_free_turn_and_makes_a_locked_one_compact(pair, status, wording):
    pair.small.will(failure(status, wording), Answer(calls=["c"]), failure(status, wording))
    assert route_of(Agent(pair.router).say("hi", EASY))[0] == "large"

    agent = Agent(pair.router, "messages")
    agent.say("hi", EASY)
    response = agent.answer_tools(stream=True)

    size = next((named for named in ("3000", "3031") if named in wording), "2049")
    assert response.status_code == 400
    assert response.json() == {
        "type": "error",
        "error": {
            "type": "invalid_request_error",
            "code": "context_length_exceeded",
            "message": f"prompt is too long: {size} tokens > 2048 maximum",
        },
    }


def test_an_error_event_without_an_envelope_is_still_a_failure(pair):
    opening = Answer().events("chat", "m")[:2]
    error = event({"object": "error", "message": "engine dead", "code": 500})
    pair.large.will(Raw([*opening, 0.05, error, b"data: [DONE]\n\n"]))
    response = Agent(pair.router, stream=True).say("hi", HARD)
    assert b"[DONE]" not in response.content
    assert pair.router.trace(response)["error"] == "bad_upstream_reply"


def test_the_window_that_a_backend_reports_is_used_and_published(new_backend, new_router):
    backend = new_backend()
    backend.models = [{"id": "p-model", "max_model_len": 4000}]
    router = new_router([pool("p", backend), decision("d", "p")])

    eventually(lambda: router.http.get("/v1/models/auto").json().get("context_length") == 4000)
    assert router.http.get("/v1/models").json()["models"][0]["context_window"] == 4000
    assert Agent(router).say("long " * 9000).json()["error"]["code"] == "context_length_exceeded"
    Agent(router).say("hi", max_tokens=32_000)
    assert 1900 < backend.seen[0].body["max_tokens"] <= 2000


@pytest.mark.parametrize(
    "ending", [[], [0.05, CUT], [b'data: {"half']], ids=["clean", "cut", "half"]
)
@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_stops_early_ends_in_one_error_event(pair, api, ending):
    opening = Answer().events(api, "m")[:2]
    pair.small.will(Raw([*opening, *ending]))
    agent = Agent(pair.router, api, stream=True)

    response = pair.router.http.send(agent.request([{"role": "user", "content": "hi"}], EASY))
    resent = agent.say("hi", EASY)

    assert response.content.startswith(b"".join(opening))
    assert [event["error"]["code"] for event in parse_events(response.content)[2:]] == [
        "bad_upstream_reply"
    ]
    assert (len(pair.small.seen), len(pair.large.seen)) == (2, 0)
    assert pair.router.trace(resent)["turn"] == 0
    stats = pair.router.http.get(f"/v1/routing/session-stats?session_id={agent.session}").json()
    assert stats["total_calls"] == 1


def test_a_failure_before_the_first_event_falls_back(site):
    pools = site("--first-byte-timeout", 2, "--retries", 1)
    error = event({"error": {"message": "engine died", "code": 500}})
    for reply in (Raw([error]), Raw([b": hello\n\n", CUT]), Raw([threading.Event()])):
        pools.small.will(reply)
        response = Agent(pools.router, stream=True).say("hi", EASY)
        assert route_of(response)[0] == "large"
        assert response.content.endswith(b"data: [DONE]\n\n")


def test_a_reply_that_is_no_json_falls_back(site):
    pools = site()
    pools.small.will(Raw([b"<html>gateway</html>"]))

    assert route_of(Agent(pools.router).say("hi", EASY))[0] == "large"


def test_keep_alives_cover_a_long_prefill_and_a_stalled_stream_ends(site):
    pools = site("--header-hold", 0.3, "--idle-timeout", 0.5)
    prefilled = threading.Event()
    pools.small.will(Raw([prefilled, Answer().events("chat", "m")[0], threading.Event()]))
    request = Agent(pools.router, stream=True).request([{"role": "user", "content": "hi"}], EASY)

    with closing(pools.router.http.send(request, stream=True)) as response:
        lines = filter(None, response.iter_lines())
        assert [next(lines), next(lines)] == [": keep-alive"] * 2
        assert route_of(response) == ("small", "new_session")
        prefilled.set()
        events = parse_events("\n".join(lines).encode())

    assert events[0]["choices"][0]["delta"] == {"role": "assistant"}
    assert events[1]["error"]["code"] == "pool_timeout"


def test_a_client_that_stops_reading_has_hung_up_and_its_pool_is_not_blamed(site):
    pools = site("--idle-timeout", 3)
    events = Answer(text="x" * 2**18).events("chat", "m")
    pools.small.will(Raw([events[0], *[events[1]] * 400, *events[2:]]))
    request = Agent(pools.router, stream=True).request([{"role": "user", "content": "hi"}], EASY)

    with closing(pools.router.http.send(request, stream=True)):
        traces = eventually(lambda: pools.router.http.get("/v1/router_replay").json()["data"])

    assert traces[0]["error"] == "client_closed"


@pytest.mark.parametrize("size", [1, 70_000, 900_000])
@pytest.mark.parametrize("sent", [0, 2], ids=["waiting", "streaming"])
def test_a_hang_up_stops_the_generation(pair, sent, size):
    pair.small.will(Raw([*Answer().events("chat", "m")[:sent], threading.Event()]))
    agent = Agent(pair.router, stream=bool(sent))
    body = agent.request([{"role": "user", "content": "hi"}], user="u" * size).content
    head = f"POST {PATHS['chat']} HTTP/1.1\r\nx-session-id: {agent.session}\r\n"

    with socket.create_connection(("127.0.0.1", pair.router.http.base_url.port)) as client:
        client.sendall(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        eventually(lambda: pair.small.seen and (not sent or client.recv(1)))

    eventually(lambda: pair.small.seen[0].abandoned)
    replay = f"/v1/router_replay?session_id={agent.session}"
    traces = eventually(lambda: pair.router.http.get(replay).json()["data"])
    assert [trace["error"] for trace in traces] == ["client_closed"]
    assert (len(pair.small.seen), len(pair.large.seen)) == (1, 0)


@pytest.mark.parametrize("status", [401, 403])
def test_a_pools_key_is_sent_and_its_refusal_is_not_the_clients(new_backend, new_router, status):
    backend = new_backend()
    keyed = pool("p", backend, external={"apiKey": {"env": "POOL_KEY"}})
    router = new_router([keyed, decision("d", "p")], env={"POOL_KEY": "sk-pool"})
    backend.default = failure(status, "Incorrect API key: sk-pool")

    response = Agent(router, "messages").say("hi")

    assert backend.seen[0].headers["authorization"] == "Bearer sk-pool"
    assert backend.seen[0].headers["x-api-key"] == "sk-pool"
    assert response.status_code == 502
    assert "sk-pool" not in response.text + router.log + str(router.trace(response))
