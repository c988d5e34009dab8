"""What a conversation carries from one pool to another, and what holds it in place."""

import itertools
import json
import threading
from contextlib import closing
from uuid import uuid4

import pytest

from tests.support.agent import Agent
from tests.support.backend import CUT, Backend, Raw
from tests.support.manifests import decision, pool
from tests.support.replies import Answer, event
from tests.support.router import Router, route_of
from tests.support.translating import APIS, CROSSINGS

EASY, HARD = 0.05, 0.95


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The model `A-B` sends easy turns to `low-A`, which speaks A, and hard ones to `high-B`."""
    with closing(Backend()) as low, closing(Backend()) as high:
        manifests = [pool(f"low-{api}", low, apis=[api], quality=0.1) for api in APIS]
        manifests += [pool(f"high-{api}", high, apis=[api], quality=0.9) for api in APIS]
        eager = {"policy": "PerRequest"}
        manifests += [
            decision(f"{a}-{b}", f"low-{a}", f"high-{b}", models=[f"{a}-{b}"], session=eager)
            for a, b in itertools.product(APIS, APIS)
        ]
        with closing(Router(tmp_path_factory.mktemp("switches"), manifests)) as router:
            yield router, low, high


@pytest.fixture
def router(site):
    return site[0]


@pytest.fixture
def low(site):
    site[1].reset()
    return site[1]


@pytest.fixture
def high(site):
    site[2].reset()
    return site[2]


def task():
    return f"task {uuid4().hex}"


@pytest.mark.parametrize("session", [True, False], ids=["session", "no session"])
@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize(("client", "served"), CROSSINGS)
def test_a_translated_call_locks_its_result_even_under_a_replaced_id(
    router, high, client, served, stream, session
):
    agent = Agent(router, client, session=session, stream=stream, model=f"{client}-{served}")
    high.will(Answer(calls=["functions.lookup:0", "same"]), Answer(calls=["same"]))
    agent.say(task(), HARD)

    for _ in range(2):
        assert route_of(agent.answer_tools(EASY)) == (f"high-{served}", "tool_loop_lock")
    assert route_of(agent.say("thanks", EASY))[0] == f"low-{client}"


@pytest.mark.parametrize("session", [True, False], ids=["session", "no session"])
@pytest.mark.parametrize("issuer", ["messages", "responses"])
@pytest.mark.parametrize(("client", "successor"), list(itertools.product(APIS, APIS)))
def test_signed_reasoning_returns_to_its_issuer_and_stays_behind_on_a_switch(
    router, low, high, client, issuer, successor, session
):
    agent = Agent(router, client, session=session, model=f"{successor}-{issuer}")
    signature = uuid4().hex
    high.will(Answer(signature=signature))
    agent.say(task(), HARD)

    agent.say("same pool", HARD)
    assert signature.encode() in high.seen[-1].raw

    assert route_of(agent.say("other pool", EASY))[0] == f"low-{successor}"
    agent.say("still there", EASY)
    for seen in low.seen:
        for trace in (signature, "saar1.", "reasoning_details", '"thinking"', '"reasoning"'):
            assert trace.encode() not in seen.raw


def test_a_chat_pools_own_signed_reasoning_reaches_no_other_chat_pool(router, low, high):
    details = [{"type": "reasoning.encrypted", "data": uuid4().hex}]
    reply = Answer().body("chat", "m")
    reply["choices"][0]["message"]["reasoning_details"] = details
    high.will(Raw([json.dumps(reply).encode()]))
    agent = Agent(router, "chat", model="chat-chat")
    agent.say(task(), HARD)

    agent.say("same pool", HARD)
    agent.say("other pool", EASY)

    assert high.seen[-1].body["messages"][1]["reasoning_details"] == details
    assert low.seen[-1].body["messages"][1] == {"role": "assistant", "content": "ok"}


def test_reasoning_details_of_any_other_shape_pass_through(router, low):
    message = {"role": "assistant", "content": "Hi", "reasoning_details": {"signature": 7}}
    Agent(router, "chat", model="chat-chat").send([message, {"role": "user", "content": "?"}], EASY)
    assert low.seen[-1].body["messages"][0] == message


def test_a_compaction_item_keeps_a_responses_thread_from_a_pool_of_another_api(router, high):
    agent = Agent(router, "responses", model="chat-responses")
    high.will(Answer(compaction=uuid4().hex))
    agent.say(task(), HARD)

    for _ in range(2):
        assert route_of(agent.say("more", EASY)) == ("high-responses", "provider_state_lock")


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("other", ["chat", "messages"])
def test_a_compaction_block_pins_a_messages_thread(router, high, other, stream):
    block = {"type": "compaction", "content": task(), "encrypted_content": uuid4().hex}
    opening, *_, stopped, closed = Answer().events("messages", "m")
    steps = [
        {"type": "content_block_start", "content_block": {"type": "compaction", "content": None}},
        {"type": "content_block_delta", "delta": block | {"type": "compaction_delta"}},
        {"type": "content_block_stop"},
    ]
    events = [opening, *(event(step | {"index": 0}) for step in steps), stopped, closed]
    body = Answer().body("messages", "m") | {"content": [block]}
    high.will(Raw(events if stream else [json.dumps(body).encode()], headers={"content-type": ""}))
    agent = Agent(router, "messages", session=False, model=f"{other}-messages")
    router.http.send(agent.request([{"role": "user", "content": task()}], HARD, stream=stream))

    agent.history = [{"role": "assistant", "content": [block]}]
    assert route_of(agent.say("more", EASY)) == ("high-messages", "provider_state_lock")


@pytest.mark.parametrize("session", [True, False], ids=["session", "no session"])
@pytest.mark.parametrize("model", ["chat-messages", "chat-responses"])
def test_continuing_a_translated_response_says_that_there_is_no_store(router, low, model, session):
    agent = Agent(router, "responses", session=session, model=model)
    first = agent.say(task(), EASY).json()

    refused = agent.say("more", previous_response_id=first["id"])

    assert first["store"] is False
    assert refused.status_code == 400
    assert "lacks a native Responses store" in refused.json()["error"]["message"]
    assert len(low.seen) == 1


@pytest.mark.parametrize("resends", [True, False], ids=["resent", "answered"])
@pytest.mark.parametrize("api", APIS)
def test_a_turn_whose_stream_broke_after_a_call_counts_once(router, high, api, resends):
    agent = Agent(router, api, model=f"{api}-{api}")
    high.will(Raw([*Answer(calls=["c"]).events(api, "m", usage=False)[:-1], 0.05, CUT]))
    again = agent.branch()
    agent.say("work", HARD, stream=True)
    if resends:
        high.will(Answer(calls=["d"]))
        (agent := again).say("work", HARD)

    turns = [agent.answer_tools(EASY), agent.say("thanks", EASY)]

    assert [router.trace(turn)["turn"] for turn in turns] == [1, 2]


def test_a_reminder_to_resume_a_cut_off_reply_stays_in_the_loop(router, high):
    agent = Agent(router, "messages", model="messages-messages")
    high.will(Answer(calls=["c"]))
    agent.say("work", HARD)
    agent.history += [*agent.results(), {"role": "assistant", "content": "Now I will"}]

    reminder = "<system-reminder>Your response above was cut off mid-stream.</system-reminder>"
    assert route_of(agent.say(reminder, EASY)) == ("high-messages", "tool_loop_lock")
    assert route_of(agent.say(reminder, EASY))[0] == "low-messages"


@pytest.mark.parametrize("served", APIS)
def test_claude_codes_changing_billing_line_does_not_hide_the_conversation(router, high, served):
    agent = Agent(router, "messages", session=False, model=f"messages-{served}")
    line = "x-anthropic-billing-header: cch={};\nHelp."
    high.will(Answer(calls=["c"]))
    agent.say(task(), HARD, system=line.format(1))

    held = agent.answer_tools(EASY, system=line.format(2))

    assert route_of(held) == (f"high-{served}", "tool_loop_lock")


@pytest.mark.parametrize(("client", "served"), list(itertools.product(APIS, APIS)))
def test_a_finished_stream_closes_although_the_pool_keeps_it_open(router, high, client, served):
    """Claude Code and opencode run a tool only once the stream has closed."""
    never = threading.Event()
    high.will(Raw([*Answer(calls=["c"]).events(served, "m"), never]))
    agent = Agent(router, client, stream=True, model=f"{client}-{served}")

    assert b'"error":{' not in agent.say(task(), HARD).content
    assert agent.open_calls == ["c"]
