"""One 429 does not leave a session on the paid pool."""

from tests.support.agent import Agent
from tests.support.backend import failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import route_of

POLICIES = ["SessionAware", "Lookahead", "UserTurn", "Sticky", "PerRequest"]


def test_a_session_comes_home_after_its_tool_loop(new_backend, new_router):
    own, paid, static = new_backend(), new_backend(), {"type": "Static"}
    decisions = [
        decision(
            name.lower(), "own", "paid", models=[name], selector=static, session={"policy": name}
        )
        for name in POLICIES
    ]
    router = new_router(
        [pool("own", own, quality=0.7), pool("paid", paid, quality=0.9), *decisions]
    )
    for policy in POLICIES:
        agent = Agent(router, model=policy)
        agent.say("hello")
        own.will(failure(429))
        paid.will(Answer(calls=["call_0"]))
        trace = router.trace(agent.say("look it up"))
        assert (trace["pool"], trace["preferred"], trace["home"]) == ("paid", "own", "own")
        assert route_of(agent.answer_tools()) == ("paid", "tool_loop_lock")

        for status in (429, 404, 400):
            own.will(failure(status))
            still_out = agent.say("and again")
            assert (still_out.status_code, route_of(still_out)[0]) == (200, "paid")
            assert not router.trace(still_out)["switched"]
        assert route_of(agent.say("thanks")) == ("own", "fallback_return")

    turns = router.http.get("/v1/routing/timeline", params={"id": agent.session}).json()["turns"]
    assert "paid only stands in for own" in turns[1]["why"]
