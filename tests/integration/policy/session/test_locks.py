"""Tool loops and provider state stay with their issuer."""

import json
from uuid import uuid4

import pytest

from tests.support.agent import Agent
from tests.support.backend import CUT, Raw
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import route_of

APIS = ["chat", "responses", "messages"]
EASY, HARD = 0.05, 0.95


def task():
    return f"task {uuid4().hex}"


@pytest.mark.parametrize("session", [True, False])
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", APIS)
def test_a_tool_result_reaches_the_pool_that_called(pair, api, stream, session):
    agent = Agent(pair.router, api, session=session, stream=stream, model="eager")
    pair.large.will(Answer(calls=["call_0", "call_1"]), Answer(calls=["call_0"]))

    assert route_of(agent.say(task(), HARD)) == ("large", "new_session")
    for _ in range(2):
        held = agent.answer_tools(EASY)
        assert route_of(held) == ("large", "tool_loop_lock")
        assert held.headers["x-vsr-session-phase"] == "tool_loop"
        assert held.headers["x-vsr-selected-confidence"] == "1"
    assert route_of(agent.say("thanks", EASY))[0] == "small"


@pytest.mark.parametrize("session", [True, False])
@pytest.mark.parametrize("api", APIS)
def test_text_after_the_results_does_not_lift_the_lock(pair, api, session):
    agent = Agent(pair.router, api, session=session, model="eager")
    pair.large.will(Answer(calls=["c"]))
    agent.say(task(), HARD)

    then = [{"role": "user", "content": "and be quick"}, {"role": "system", "content": "reminder"}]
    assert route_of(agent.answer_tools(EASY, then=then)) == ("large", "tool_loop_lock")


def test_parallel_branches_of_one_session_each_keep_their_pool(pair):
    hard = Agent(pair.router, model="eager")
    easy = hard.branch()
    pair.large.will(Answer(calls=["from_large"]))
    pair.small.will(Answer(calls=["from_small"]))
    hard.say("one", HARD)
    easy.say("two", EASY)

    assert route_of(hard.answer_tools(EASY)) == ("large", "tool_loop_lock")
    assert route_of(easy.answer_tools(HARD)) == ("small", "tool_loop_lock")


@pytest.mark.parametrize("session", [True, False])
def test_equal_call_ids_in_two_conversations_are_kept_apart(pair, session):
    first, second = (Agent(pair.router, session=session) for _ in range(2))
    pair.large.will(Answer(calls=["call_0"]))
    pair.small.will(Answer(calls=["call_0"]))
    first.say(task(), HARD)
    second.say(task(), EASY)

    assert route_of(first.answer_tools(EASY)) == ("large", "tool_loop_lock")
    assert route_of(second.answer_tools(HARD)) == ("small", "tool_loop_lock")


def test_a_call_from_a_pool_called_by_name_is_locked_too(pair):
    agent = Agent(pair.router)
    pair.large.will(Answer(calls=["c"]))

    assert route_of(agent.say(task(), EASY, model="large")) == ("large", "direct")
    assert route_of(agent.answer_tools(EASY)) == ("large", "tool_loop_lock")


def test_a_lock_outranks_drift_which_shows_at_the_next_free_turn(pair):
    agent = Agent(pair.router)
    pair.large.will(Answer(calls=["c"]))
    agent.say(task(), HARD)

    held = agent.answer_tools(then=[{"role": "user", "content": "proofread it"}])
    drifted = agent.say("proofread it again")

    assert route_of(held) == ("large", "tool_loop_lock")
    assert route_of(drifted) == ("small", "decision_drift")
    assert drifted.headers["x-vsr-session-phase"] == "topic_drift"


def test_results_without_a_record_are_marked_as_guesses(pair):
    call = {"id": "unseen", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    loop = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "unseen", "content": "x"},
    ]
    known, unknown = Agent(pair.router), Agent(pair.router)
    known.say(task(), HARD)

    assert route_of(known.send(loop, EASY)) == ("large", "owner_assumed")
    assert route_of(unknown.send(loop, EASY)) == ("small", "owner_unknown")


@pytest.mark.parametrize("api", APIS)
def test_a_call_is_remembered_although_its_stream_broke(new_backend, new_router, api):
    small, large = new_backend(), new_backend()
    pools = [pool("small", small, quality=0.1), pool("large", large, quality=0.9)]
    agent = Agent(new_router([*pools, decision("d", "small", "large")]), api, session=False)
    large.will(Raw([*Answer(calls=["c"]).events(api, "m", usage=False)[:-1], 0.05, CUT]))

    assert b'"error"' in agent.say(task(), HARD, stream=True).content
    assert route_of(agent.answer_tools(EASY)) == ("large", "tool_loop_lock")


@pytest.mark.parametrize("stream", [True, False])
def test_each_response_id_leads_back_to_the_replica_that_issued_it(new_backend, new_router, stream):
    replicas = [new_backend() for _ in range(3)]
    pools = [pool("small", *replicas[:2], quality=0.1), pool("large", replicas[2], quality=0.9)]
    router = new_router([*pools, decision("d", "small", "large")])
    for number, replica in enumerate(replicas):
        replica.default = lambda _, number=number: Answer(id=f"resp_{number}_{uuid4().hex}")

    issuers = set()
    for chain in range(24):
        demand, link = (EASY, EASY, HARD)[chain % 3], {}
        for _ in range(3):
            agent = Agent(router, "responses", session=False, stream=stream)
            response = agent.say("next", 1 - demand if link else demand, **link)
            response_id = agent.history[-1]["id"].removeprefix("item0_")
            if link:
                assert route_of(response)[1] == "provider_state_lock"
                assert response_id[:6] == link["previous_response_id"][:6]
            link = {"previous_response_id": response_id}
        issuers.add(response_id[5])
        for method, action in (("GET", ""), ("POST", "/cancel"), ("DELETE", "")):
            path = f"/v1/responses/{response_id}{action}"
            assert router.http.request(method, path).json() == {"path": path}
            assert replicas[int(response_id[5])].seen[-1].method == method
    assert issuers == {"0", "1", "2"}


@pytest.mark.parametrize("api", APIS)
def test_provider_state_outranks_the_pool_of_the_session(pair, api):
    issued = Agent(pair.router, "responses", session=False).say(task(), EASY).json()
    pinned = Agent(pair.router, api)
    pinned.say(task(), HARD)

    response = pinned.say("continue that", HARD, previous_response_id=issued["id"])

    assert route_of(response) == ("small", "provider_state_lock")
    assert response.headers["x-vsr-session-phase"] == "provider_state"


def test_item_references_and_compaction_items_are_provider_state(pair):
    pair.large.will(Answer(compaction=uuid4().hex))
    message, compaction = Agent(pair.router, "responses").say(task(), HARD).json()["output"]
    del compaction["id"]

    for item in ({"type": "item_reference", "id": message["id"]}, compaction):
        agent = Agent(pair.router, "responses", session=False)
        response = agent.send([item, {"role": "user", "content": "hi"}], EASY)
        assert route_of(response) == ("large", "provider_state_lock")


def test_an_unrecorded_response_id_is_a_guess_or_a_plain_refusal(pair):
    known, unknown = Agent(pair.router, "responses"), Agent(pair.router, "responses")
    known.say(task(), HARD)

    guessed = known.say("more", EASY, previous_response_id="resp_unseen")
    refused = unknown.say("more", previous_response_id="resp_unseen")

    assert route_of(guessed) == ("large", "owner_assumed")
    assert refused.status_code == 400
    assert "Resend the full history" in refused.json()["error"]["message"]
    assert pair.router.http.get("/v1/responses/resp_unseen").status_code == 404


@pytest.mark.parametrize("session", [True, False])
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", ["messages", "responses"])
def test_signed_reasoning_reaches_only_its_issuer(pair, api, stream, session):
    agent = Agent(pair.router, api, session=session, stream=stream, model="eager")
    first, second, third = (uuid4().hex for _ in range(3))
    pair.large.will(Answer(signature=first), Answer(signature=second))
    pair.small.will(Answer(signature=third))

    agent.say(task(), HARD)
    agent.say("same pool", HARD)
    assert first.encode() in pair.large.seen[-1].raw

    switched = agent.say("other pool", EASY)
    agent.say("still there", EASY)
    earlier, later = pair.small.seen
    assert pair.router.trace(switched)["dropped_reasoning"]
    assert first.encode() not in earlier.raw + later.raw
    assert second.encode() not in earlier.raw + later.raw
    assert third.encode() in later.raw
    name = "input" if api == "responses" else "messages"
    assert later.body[name][: len(earlier.body[name])] == earlier.body[name]

    agent.say("and back", HARD)
    assert third.encode() not in pair.large.seen[-1].raw


def test_no_reload_lifts_a_lock_but_a_deleted_pool_does(new_backend, new_router):
    small = pool("small", new_backend(), quality=0.1)
    backend = new_backend()
    large = pool("large", backend, quality=0.9)
    backend.default = Answer(calls=["c"], id="resp_large")
    router = new_router([small, large, decision("d", "small", "large")])
    agent = Agent(router, "responses")
    agent.say(task(), HARD)

    router.reload([small, large, decision("other", "small", session={"toolLoopHardLock": False})])
    assert route_of(agent.branch().answer_tools(EASY)) == ("large", "tool_loop_lock")

    router.reload([small, decision("d", "small")])
    lost = agent.branch().say("more", previous_response_id="resp_large")
    assert route_of(agent.answer_tools(EASY)) == ("small", "owner_gone")
    assert (lost.status_code, lost.json()["error"]["code"]) == (400, "previous_response_not_found")


def test_a_trimmed_history_without_a_session_finds_its_caller_as_a_guess(pair):
    agent = Agent(pair.router, session=False, model="eager")
    agent.say("an opening that will be trimmed", 0)
    pair.large.will(Answer(calls=["call_5f0c1d9e7a2b4c68"]))
    agent.say("look it up", 1)
    del agent.history[:2]
    assert route_of(agent.answer_tools(0)) == ("large", "owner_assumed")


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ({"tool_calls": [{"id": "", "function": {"name": "f"}}]}, {"role": "tool"}),
        ({"function_call": {"name": "f", "arguments": "{}"}}, {"role": "function", "name": "f"}),
    ],
    ids=["empty", "legacy"],
)
def test_a_call_without_an_id_is_locked_too(pair, call, result):
    reply = json.dumps({"choices": [{"message": {"role": "assistant", **call}}]}).encode()
    pair.large.will(Raw([reply], headers={"content-type": "application/json"}))
    agent = Agent(pair.router, session=False, model="eager")
    agent.say(f"call {result['role']}", 1)
    assert route_of(agent.send([{**result, "content": "1"}], 0)) == ("large", "tool_loop_lock")
