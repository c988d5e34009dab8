"""Lookahead and shadow policies in real routers."""

import pytest

from tests.support.agent import Agent
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import eventually, route_of

EASY, HARD = 0.1, 0.9


def manifests(backend, **rules):
    return [
        pool("small", backend, quality=0.5, price={"input": 1, "cachedInput": 0.1, "output": 2}),
        pool("large", backend, quality=0.9, price={"input": 10, "cachedInput": 1, "output": 20}),
        decision("d", "small", "large", session=rules),
    ]


def hard_loop(router, backend):
    """An easy request, whose tool loop turns out hard."""
    agent = Agent(router)
    backend.will(Answer(calls=["c0"], prompt=1000, cached=0))
    backend.will(*(Answer(calls=[f"c{n}"], prompt=1000, cached=900) for n in (1, 2, 3, 4)))
    return [agent.say("have a look", EASY), *(agent.answer_tools(HARD) for _ in range(4))]


def dry_run(router):
    body = {"model": "auto", "messages": [{"role": "user", "content": "have a look"}]}
    headers = {"x-saar-demand": str(EASY), "x-session-id": "dry"}
    return router.http.post("/v1/decision", json=body, headers=headers).json()


def test_one_router_plans_with_what_another_has_seen(new_backend, new_router, redis_url):
    backend = new_backend()
    teacher, pupil = (
        new_router(manifests(backend, policy="Lookahead"), "--redis-url", redis_url)
        for _ in range(2)
    )
    first = hard_loop(teacher, backend)[0]
    assert route_of(first) == ("small", "new_session")
    assert teacher.trace(first)["lookahead"]["learning"]

    for _ in range(45):
        hard_loop(teacher, backend)
    eventually(lambda: not dry_run(pupil)["lookahead"]["learning"])
    opening, locked, *_ = hard_loop(pupil, backend)
    assert route_of(opening) == ("large", "new_session")
    assert route_of(locked) == ("large", "tool_loop_lock")
    plan = pupil.trace(opening)["lookahead"]
    small, large = plan["pools"]
    assert plan["expected_turns"] == pytest.approx(5, abs=0.5)
    assert small["shortfall"] == pytest.approx(4 * 0.4, abs=0.2)
    assert (large["shortfall"], large["cost"] / small["cost"]) == pytest.approx((0, 10))
    assert pupil.trace(locked)["lookahead"] is None
    assert route_of(Agent(pupil, session=False).say("just this", EASY))[0] == "small"


def test_a_shadow_policy_is_recorded_and_not_acted_on(new_backend, new_router):
    backend = new_backend()
    router = new_router(manifests(backend, policy="Sticky", shadowPolicy="PerRequest"))
    agent = Agent(router)
    backend.will(Answer(), Answer(calls=["c"]))
    turns = [agent.say("hi", EASY), agent.say("prove it", HARD), agent.answer_tools(EASY)]
    assert [route_of(turn)[0] for turn in turns] == ["small"] * 3
    # The shadow's tool loop is locked to the shadow's own pool.
    assert [router.trace(turn)["shadow"]["pool"] for turn in turns] == ["small", "large", "large"]

    # The shadow's last turn finds the prompt in the cache of its own pool.
    one_turn, warm_and_large = (100 * 1 + 10 * 2) / 1e6, (100 * 1 + 10 * 20) / 1e6
    assert router.http.get("/v1/stats").json()["decisions"]["d"]["shadow"] == pytest.approx(
        {
            "policy": "PerRequest",
            "turns": 3,
            "different_turns": 2,
            "switches": 1,
            "served_switches": 0,
            "cost": 11 * one_turn + warm_and_large,
            "served_cost": 3 * one_turn,
            "shortfall": 0,
            "served_shortfall": 0.4,
        }
    )


def test_lookahead_learns_as_a_shadow_before_it_is_turned_on(new_backend, new_router):
    backend = new_backend()
    router = new_router(manifests(backend, shadowPolicy="Lookahead"))
    assert {route_of(hard_loop(router, backend)[0])[0] for _ in range(45)} == {"small"}
    eventually(lambda: router.trace(hard_loop(router, backend)[0])["shadow"]["pool"] == "large")
    router.reload(manifests(backend, policy="Lookahead"))
    assert route_of(hard_loop(router, backend)[0])[0] == "large"
