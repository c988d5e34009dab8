"""Session identity, the session rules and side requests, as a client sees them."""

import json
from uuid import uuid4

import pytest

from tests.support.agent import Agent
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import route_of

EASY, HARD = 0.05, 0.95
HARD_TASK = """Refactor the scheduler so that retries are idempotent, then fix this race condition
and prove that it cannot deadlock. Traceback (most recent call last):
  File "scheduler.py", line 88, in run
RuntimeError: lock acquired twice
```python
async def run(self):
    async with self.lock: await self.retry()
```"""


def test_a_session_moves_up_when_it_pays_and_not_back_down(pair):
    agent = Agent(pair.router)

    assert route_of(agent.say("hello", EASY)) == ("small", "new_session")
    assert route_of(agent.say("again", EASY)) == ("small", "preferred_is_current")
    assert route_of(agent.say("harder", HARD)) == ("large", "gain_exceeds_price")
    assert route_of(agent.say("thanks", EASY)) == ("large", "price_exceeds_gain")


def test_reported_cache_hits_can_outweigh_a_gain(new_backend, new_router):
    backend = new_backend()
    pools = [pool("small", backend, quality=0.6), pool("large", backend, quality=0.75)]
    router = new_router([*pools, decision("d", "small", "large")])
    outcomes = {}
    for cached in (0, 95):
        backend.default = Answer(prompt=100, cached=cached)
        agent = Agent(router)
        agent.say("one", EASY)
        agent.say("two", EASY)
        response = agent.say("three", HARD)
        outcomes[cached] = route_of(response), router.trace(response)["switch_price"]["price"]

    assert outcomes[0] == (("large", "gain_exceeds_price"), 0.05)
    assert outcomes[95] == (
        ("small", "price_exceeds_gain"),
        pytest.approx(0.05 + 0.2 * 0.75 * 0.95),
    )


def test_idleness_frees_a_session_but_not_a_tool_loop(new_backend, new_router):
    backend = new_backend()
    pools = [pool("small", backend, quality=0.1), pool("large", backend, quality=0.9)]
    always_idle = decision("d", "small", "large", session={"idleTimeoutSeconds": 0})
    agent = Agent(new_router([*pools, always_idle]))
    backend.will(Answer(calls=["c"]))
    agent.say("one", HARD)

    assert route_of(agent.answer_tools(EASY)) == ("large", "tool_loop_lock")
    freed = agent.say("two", EASY)
    assert route_of(freed) == ("small", "idle_reset")
    assert freed.headers["x-vsr-session-phase"] == "idle_boundary"


@pytest.mark.parametrize("session", [True, False])
def test_a_short_go_ahead_after_a_hard_turn_is_not_easy(pair, session):
    agent = Agent(pair.router, session=session, model="eager")

    assert route_of(agent.say(HARD_TASK))[0] == "large"
    assert route_of(agent.say("go ahead"))[0] == "large"
    assert route_of(Agent(pair.router).say("hello"))[0] == "small"


def test_a_stated_demand_carries_over_to_go_on(pair):
    agent = Agent(pair.router, model="eager")
    agent.say("one", HARD)

    assert route_of(agent.say("go on"))[0] == "large"


def test_the_first_header_of_the_chain_that_is_not_blank_names_the_session(pair):
    names = [
        "x-switchyard-session-id",
        "x-claude-code-session-id",
        "x-nemo-relay-session-id",
        "x-session-id",
        "x-codex-turn-metadata",
        "session-id",
    ]
    for index, winner in enumerate(names):
        headers = dict.fromkeys(names[:index], "") | {name: name for name in names[index:]}
        if headers["x-codex-turn-metadata"]:
            headers["x-codex-turn-metadata"] = json.dumps({"session_id": "x-codex-turn-metadata"})
        response = Agent(pair.router, session=False, headers=headers).say("hi")
        assert pair.router.trace(response)["session_id"] == winner


def test_blank_ids_share_no_pin_and_are_counted_and_warned_of_once(new_backend, new_router):
    backend = new_backend()
    pools = [pool("small", backend, quality=0.1), pool("large", backend, quality=0.9)]
    router = new_router([*pools, decision("d", "small", "large")])

    def unnamed(demand):
        return Agent(router, session=False, headers={"x-session-id": ""}).say("hi", demand)

    assert route_of(unnamed(HARD)) == ("large", "new_session")
    assert route_of(unnamed(EASY)) == ("small", "new_session")
    assert "saar_requests_without_session_total 2.0" in router.http.get("/metrics").text
    assert router.log.count("without a session id") == 1


@pytest.mark.parametrize(
    "headers",
    [
        {"x-claude-code-agent-id": "a1"},
        {"x-switchyard-agent-id": "a1"},
        {"x-nemo-relay-subagent-id": "a1"},
        {"thread-id": "t2", "x-codex-parent-thread-id": "t1"},
        {"x-codex-turn-metadata": '{"thread_id": "t2", "thread_source": "subagent"}'},
    ],
)
def test_a_subagent_has_its_own_memory(pair, headers):
    parent = Agent(pair.router)
    child = Agent(pair.router, session=parent.session, headers=headers)
    parent.say("plan", HARD)

    assert route_of(child.say("search", EASY)) == ("small", "new_session")
    assert route_of(parent.say("next", HARD)) == ("large", "preferred_is_current")


def system(text):
    return [{"role": "system", "content": text}]


@pytest.mark.parametrize(
    ("api", "headers", "opening", "text", "fields"),
    [
        ("messages", {}, [], "hi", {"system": "You are naming a coding session for the user"}),
        ("messages", {"x-claude-code-request-class": "auxiliary"}, [], "hi", {}),
        ("messages", {}, [], "CRITICAL: Respond with TEXT ONLY. Sum up.", {"tools": [{}]}),
        ("responses", {"x-codex-turn-metadata": '{"request_kind":"compaction"}'}, [], "hi", {}),
        ("responses", {"x-codex-turn-metadata": '{"thread_source":"thread_title"}'}, [], "hi", {}),
        ("chat", {}, system("You are a title generator."), "hi", {}),
        ("chat", {}, system("You are a context summarization agent."), "hi", {}),
    ],
)
def test_a_side_request_uses_the_current_pool_and_moves_nothing(
    pair, api, headers, opening, text, fields
):
    main = Agent(pair.router, api)
    main.say("hello", EASY)
    side = Agent(pair.router, api, session=main.session, headers=headers)

    response = side.send([*opening, {"role": "user", "content": text}], HARD, **fields)
    following = main.say("more", EASY)

    assert route_of(response) == ("small", "side_request")
    assert route_of(following) == ("small", "preferred_is_current")
    assert pair.router.trace(following)["turn"] == 1


@pytest.mark.parametrize("announced", [True, False])
def test_compaction_inside_a_tool_loop_keeps_the_next_turn_locked(pair, announced):
    agent = Agent(pair.router, "messages", model="eager")
    pair.large.will(Answer(calls=["c"]))
    agent.say("work", HARD)
    if announced:
        ask = {"role": "user", "content": "CRITICAL: Respond with TEXT ONLY"}
        assert route_of(agent.answer_tools(EASY, then=[ask]))[0] == "large"
    agent.history.clear()

    summary = "What happened so far." if announced else "This session is being continued: ..."
    assert route_of(agent.say(summary, EASY)) == ("large", "tool_loop_lock")
    assert route_of(agent.say("thanks", EASY))[0] == "small"


def test_injected_text_is_no_routing_signal(pair):
    reminder = {"type": "text", "text": "<system-reminder>always proofread</system-reminder>"}
    for text, expected in (("hello", "general"), ("proofread this", "review")):
        agent = Agent(pair.router, "messages")
        agent.say([reminder, {"type": "text", "text": text}])
        assert agent.say([reminder]).headers["x-vsr-selected-decision"] == expected


def test_a_session_keeps_its_replica(new_backend, new_router):
    replicas = [new_backend(), new_backend()]
    router = new_router([pool("p", *replicas), decision("d", "p")])

    for _ in range(20):
        agent = Agent(router)
        assert len({router.trace(agent.say(uuid4().hex))["replica"] for _ in range(3)}) == 1
    assert all(replica.seen for replica in replicas)
