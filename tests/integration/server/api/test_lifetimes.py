"""What the routes show once traces have gone, or are too many for one answer."""

import msgspec
import pytest

from saar_router.memory._ledger.recorder import Recorder
from saar_router.memory._ledger.trace import Trace
from saar_router.memory.factory import open_memory
from saar_router.server._dashboard.timeline import MAX_TURNS
from tests.support.agent import Agent
from tests.support.manifests import decision, pool
from tests.support.router import eventually


@pytest.fixture
def manifests(new_backend):
    return [pool("p", new_backend()), decision("d", "p")]


def timeline(router, wanted):
    return router.http.get("/v1/routing/timeline", params={"id": wanted}).json()


def test_totals_outlive_the_traces(manifests, new_router):
    router = new_router(manifests, "--trace-ttl", 1)
    agent = Agent(router)
    agent.say("hi")
    stats = f"/v1/routing/session-stats?session_id={agent.session}"
    eventually(lambda: router.http.get(stats).status_code == 404)

    assert router.http.get("/v1/router_replay").json()["data"] == []
    assert router.http.get("/v1/stats").json()["decisions"]["d"]["calls"] == 1


def test_a_timeline_that_starts_with_a_sub_agent_still_misses_its_parents_turns(
    manifests, new_router
):
    router = new_router(manifests, "--max-traces", 3)
    parent = Agent(router)
    child = Agent(router, session=parent.session, headers={"x-claude-code-agent-id": "child"})
    for agent in (parent, child, parent):
        agent.say("hi")
    assert timeline(router, parent.session)["complete"]

    child.say("hi")
    assert not timeline(router, parent.session)["complete"]


async def test_a_session_too_long_for_a_timeline_says_so_and_can_be_paged(
    manifests, new_router, redis_url
):
    limits = {"ttl_seconds": 600, "max_sessions": 1, "trace_ttl_seconds": 600, "max_traces": 10_000}
    _, ledger = open_memory(redis_url, **limits, on_error=lambda: None)
    router = new_router(manifests, "--redis-url", redis_url)
    first = router.trace(Agent(router, session="model").say("hi")) | {"session_id": "long"}
    recorder, ids = Recorder(ledger), [f"{turn:08x}" for turn in range(MAX_TURNS + 1)]
    for turn, trace_id in enumerate(ids):
        trace = msgspec.convert(first | {"id": trace_id, "turn": turn}, Trace)
        recorder.add(trace, msgspec.json.encode(trace))
    await recorder.flush()
    await ledger.close()

    latest, oldest = timeline(router, "long"), timeline(router, ids[0])
    assert ([turn["id"] for turn in latest["turns"]], latest["complete"]) == (ids[1:], False)
    assert ([turn["id"] for turn in oldest["turns"]], oldest["complete"]) == (ids[:1], False)

    query, paged, page = {"session_id": "long", "limit": 1000}, [], {"has_more": True}
    while page["has_more"]:
        page = router.http.get("/v1/router_replay", params=query).json()
        paged += [trace["id"] for trace in page["data"]]
        query["after"] = page["last_id"]
    assert paged == ids
