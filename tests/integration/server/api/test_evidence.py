"""Headers, traces, the dry run, statistics and the routing log."""

import json

import pytest

from tests.support.agent import Agent
from tests.support.manifests import decision, pool
from tests.support.replies import Answer


def test_headers_and_trace_tell_the_same_story_with_every_number(pair):
    agent = Agent(pair.router)
    pair.small.will(Answer(prompt=1000, cached=800))
    agent.say("a private word", 0.1)
    response = agent.say("another private word", 0.9)
    trace, headers = pair.router.trace(response), response.headers

    assert headers["x-vsr-selected-model"] == headers["x-model-router-selected-model"] == "large"
    assert headers["x-vsr-selected-decision"] == trace["decision"] == "general"
    assert headers["x-vsr-session-phase"] == trace["phase"] == "user_turn"
    assert int(headers["x-vsr-context-token-count"]) == trace["context_tokens"] > 0
    assert 0 <= float(headers["x-vsr-selected-confidence"]) <= 1
    assert (trace["previous_pool"], trace["switched"], trace["demand"]) == ("small", True, 0.9)
    assert [candidate["min_demand"] for candidate in trace["candidates"]] == [0, 0.5]
    price = trace["switch_price"]
    assert (price["warmth"], price["warmth_reported"], price["continuation"]) == (0.8, True, 7 / 8)
    assert price["gain"] == pytest.approx(0.65)
    assert price["price"] == pytest.approx(0.05 + 0.2 * 7 / 8 * 0.8 * 2.6)
    assert "private" not in json.dumps(trace)


def test_the_dry_run_agrees_with_the_router_and_touches_nothing(pair):
    agent = Agent(pair.router)
    agent.say("hi", 0.1)
    turn = [{"role": "user", "content": "harder"}]
    request = agent.request(turn, 0.9)

    dry = [
        pair.router.http.post(
            "/v1/decision", content=request.content, headers=request.headers
        ).json()
        for _ in range(2)
    ]
    assert not pair.large.seen
    real = pair.router.trace(agent.send(turn, 0.9))

    for field in ("pool", "reason", "phase", "turn", "switch_price"):
        assert dry[0][field] == dry[1][field] == real[field]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_session_stats_count_tokens_by_pool(pair, api, stream):
    agent = Agent(pair.router, api, stream=stream)
    pair.small.will(Answer(prompt=100, completion=5), Answer(prompt=200, cached=90, completion=6))
    pair.large.will(Answer(prompt=300, cached=0, completion=7))
    responses = [agent.say("hi", demand) for demand in (0.1, 0.1, 0.9)]

    stats = pair.router.http.get("/v1/routing/session-stats", params={"session_id": agent.session})

    def counts(calls, prompt, cached, completion, prefix=""):
        names = "calls prompt_tokens cached_tokens cache_creation_tokens completion_tokens"
        values = (calls, prompt, cached, 0, completion)
        return {prefix + name: value for name, value in zip(names.split(), values, strict=True)}

    assert stats.json() == {
        "session_id": agent.session,
        **counts(3, 600, 90, 18, "total_"),
        "models": {"small": counts(2, 300, 90, 11), "large": counts(1, 300, 0, 7)},
    }
    second = pair.router.trace(responses[1])
    assert second["cost"] == pytest.approx((110 * 1 + 90 * 0.5 + 6 * 2) / 1e6)
    assert second["baseline_cost"] == pytest.approx((100 * 10 + 100 * 1 + 6 * 20) / 1e6)


def test_a_sessions_traces_come_in_pages(pair):
    agent = Agent(pair.router, session='<b>"ü"|{x} & y'.encode())
    ids = [agent.say("hi").headers["x-vsr-replay-id"] for _ in range(5)]
    query = {"session_id": agent.session.decode(), "limit": 3}

    first = pair.router.http.get("/v1/router_replay", params=query).json()
    rest = pair.router.http.get(
        "/v1/router_replay", params=query | {"after": first["last_id"]}
    ).json()

    assert [trace["id"] for trace in first["data"] + rest["data"]] == ids
    assert (first["has_more"], rest["has_more"]) == (True, False)
    assert pair.router.http.get("/v1/router_replay?limit=1").json()["data"][0]["id"] == ids[-1]
    assert pair.router.http.get("/v1/router_replay?limit=0").status_code == 400
    assert pair.router.http.get("/v1/router_replay/unknown").status_code == 404
    assert pair.router.http.get("/v1/routing/session-stats?session_id=none").status_code == 404


def test_stats_and_the_routing_log_account_for_every_turn(new_backend, new_router, tmp_path):
    log = tmp_path / "routing.jsonl"
    priced = pool("p", new_backend(), price={"input": 2, "output": 10})
    router = new_router(
        [priced, decision("d", "p", models=["auto", "x-*"])], "--routing-log-file", log
    )
    Agent(router).say("a private word")
    log.rename(tmp_path / "rotated")
    response = Agent(router, model="x-1", stream=True).say("hi")

    stats = router.http.get("/v1/stats").json()
    assert stats["pools"]["p"]["calls"] == stats["decisions"]["d"]["calls"] == 2
    assert stats["total"]["cost"] == pytest.approx(2 * 300 / 1e6)
    assert stats["total"]["mean_latency_ms"] > 0
    assert json.loads(log.read_text()) == router.trace(response)
    assert json.loads(log.read_text())["version"] == 1
    assert "private" not in (tmp_path / "rotated").read_text()
    assert [model["id"] for model in router.http.get("/v1/models").json()["data"]] == ["auto", "p"]
