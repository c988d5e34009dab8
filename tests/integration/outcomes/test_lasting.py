"""What is kept through a restart and an outage, and for how long."""

from collections import Counter

from tests.support.agent import Agent
from tests.support.manifests import decision, pool
from tests.support.router import route_of


def manifests(backend, **bad):
    learned = decision("learned", "good", "bad", selector={"type": "Learned"})
    return [pool("good", backend), pool("bad", backend, **bad), learned]


def work(router):
    reply = Agent(router).say("Fix it")
    return reply.headers["x-vsr-replay-id"], route_of(reply)[0]


def rate(router, replay_id, served):
    return router.http.post(
        "/v1/feedback", json={"replay_id": replay_id, "success": served == "good"}
    )


def test_sessions_and_lessons_outlast_the_router_but_not_a_change_of_model(
    new_router, backend, tmp_path
):
    flags = ("--database-url", f"sqlite:///{tmp_path}/saar.db")
    router = new_router(manifests(backend), *flags)
    for session in [work(router) for _ in range(30)]:
        rate(router, *session).raise_for_status()
    last = work(router)
    router.close()

    router = new_router(manifests(backend), *flags)
    assert Counter(work(router)[1] for _ in range(20))["good"] >= 18
    assert rate(router, *last).status_code == 200
    (row,) = router.http.get("/v1/outcomes?by=decision").json()["data"]
    assert (row["sessions"], row["rated"]) == (51, 31)

    router.reload(manifests(backend, model="retrained"))
    assert 8 <= Counter(work(router)[1] for _ in range(40))["bad"] <= 32


def test_redis_keeps_a_request_without_a_session_for_an_hour(new_router, backend, redis_server):
    router, redis = (
        new_router(manifests(backend), "--redis-url", redis_server.url),
        redis_server.client,
    )
    replies = [Agent(router, session=session).say("Hello") for session in (False, True)]
    router.http.get("/v1/outcomes").raise_for_status()
    keys = [redis.keys(f"*outcomes*{each.headers['x-vsr-replay-id'][-16:]}")[0] for each in replies]

    assert [round(redis.ttl(key) / 3600) for key in keys] == [1, 24]


def test_turns_go_on_while_the_database_is_down_and_are_counted_later(
    new_router, backend, postgres
):
    router = new_router(manifests(backend), "--database-url", postgres.new_database())
    with postgres.stopped():
        session = work(router)
        refusal = rate(router, *session)

    assert (refusal.status_code, refusal.json()["error"]["code"]) == (503, "database_unavailable")
    assert "retry-after" in refusal.headers
    assert rate(router, *session).status_code == 200
    assert [row["sessions"] for row in router.http.get("/v1/outcomes").json()["data"]] == [1]
