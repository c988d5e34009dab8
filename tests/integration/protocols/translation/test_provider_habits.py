"""The ids, signatures, counts and streams of hosted providers, through a real router."""

import json
import re
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support import api_rules
from tests.support.agent import Agent
from tests.support.backend import Backend, Raw
from tests.support.manifests import decision, pool
from tests.support.odd_streams import SHAPES, stream_of
from tests.support.prompt_cache import PromptCache
from tests.support.replies import Answer
from tests.support.router import Router, route_of
from tests.support.site import EASY, HARD
from tests.support.translating import APIS

KIMIS = "functions.ls:0"
PRICE = {"input": 1, "cachedInput": 0.1, "output": 10}


@pytest.fixture(scope="module")
def _running(tmp_path_factory):
    """The model `chat` has two pools that speak only chat, and likewise for the other APIs."""
    with closing(Backend()) as small, closing(Backend()) as large:
        fresh = {"session": {"policy": "PerRequest"}}
        manifests = [
            pool("own", small, quality=0.3, external={"provider": "vLLM"}),
            decision("with-vllm", "own", "large-messages", models=["with-vllm"], **fresh),
        ]
        for api in APIS:
            manifests += [
                pool(f"small-{api}", small, apis=[api], quality=0.3, price=PRICE),
                pool(f"large-{api}", large, apis=[api], quality=0.95, price=PRICE),
                decision(api, f"small-{api}", f"large-{api}", models=[api], **fresh),
            ]
        with closing(Router(tmp_path_factory.mktemp("habits"), manifests)) as router:
            yield SimpleNamespace(router=router, small=small, large=large)


@pytest.fixture
def site(_running):
    _running.small.reset()
    _running.large.reset()
    return _running


def reply_with(body):
    return Raw([json.dumps(body).encode()], headers={"content-type": "application/json"})


def call_ids(seen):
    return re.findall(r'"(?:id|tool_call_id|tool_use_id)": ?"([^"]+)"', seen.raw.decode())


@pytest.mark.parametrize("spoken", ["chat", "messages"])
@pytest.mark.parametrize("session", [True, False])
@pytest.mark.parametrize("stream", [False, True])
def test_kimis_id_returns_to_kimi_and_is_plain_for_another_pool(site, spoken, session, stream):
    agent = Agent(site.router, "messages", session=session, stream=stream, model=spoken)
    site.small.will(Answer(calls=[KIMIS]))
    agent.say(f"List the files {spoken} {stream}", EASY)
    assert (agent.open_calls == [KIMIS]) == (spoken == "messages")
    assert route_of(agent.answer_tools(HARD)) == (f"small-{spoken}", "tool_loop_lock")
    assert call_ids(site.small.seen[-1]) == [KIMIS] * 2

    assert route_of(agent.say("Now prove it", HARD))[0] == f"large-{spoken}"
    call, result = call_ids(site.large.seen[-1])
    assert call == result
    assert re.fullmatch(r"[A-Za-z0-9_-]+", call)

    agent.say("Thanks", EASY)
    assert call_ids(site.small.seen[-1]) == [KIMIS] * 2


@pytest.mark.parametrize("client", APIS)
def test_geminis_signature_returns_in_the_locked_turn(site, client):
    body, signature = (
        Answer(calls=["a"]).body("chat", "m"),
        {"google": {"thought_signature": "c2ln"}},
    )
    body["choices"][0]["message"]["tool_calls"][0]["extra_content"] = signature
    site.small.will(reply_with(body))
    agent = Agent(site.router, client, model="chat")
    agent.say("List the files", EASY)
    assert route_of(agent.answer_tools(HARD)) == ("small-chat", "tool_loop_lock")
    assert site.small.seen[-1].body["messages"][1]["tool_calls"][0]["extra_content"] == signature


@pytest.mark.parametrize("client", APIS)
def test_the_lock_holds_without_a_session_in_every_shape_of_stream(site, client):
    for shape, steps in SHAPES.items():
        site.small.will(Raw(stream_of(steps)))
        agent = Agent(site.router, client, session=False, stream=True, model="chat")
        agent.say(f"Stream {client} with {shape}", EASY)
        assert len(agent.open_calls) == 2, shape
        assert route_of(agent.answer_tools(HARD)) == ("small-chat", "tool_loop_lock"), shape


@pytest.mark.parametrize("client", APIS)
@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 420}, 0.0033),
        ({"prompt_tokens": 1000, "completion_tokens": 10, "prompt_cache_hit_tokens": 800}, 0.00038),
    ],
)
def test_hidden_reasoning_and_cache_hits_are_priced(site, client, usage, cost):
    site.small.will(reply_with(Answer().body("chat", "m") | {"usage": usage}))
    response = Agent(site.router, client, model="chat").say("Hi", EASY)
    assert site.router.trace(response)["cost"] == pytest.approx(cost)
    if client == "messages" and "prompt_cache_hit_tokens" in usage:
        counts = response.json()["usage"]
        assert (counts["input_tokens"], counts["cache_read_input_tokens"]) == (200, 800)


def test_a_text_document_counts_as_its_text(site):
    def count(block):
        body = {"model": "chat", "messages": [{"role": "user", "content": [block]}]}
        return site.router.http.post("/v1/messages/count_tokens", json=body).json()["input_tokens"]

    text = "The tide came in. " * 4000
    source = {"type": "text", "media_type": "text/plain", "data": text}
    as_text = count({"type": "text", "text": text})
    assert count({"type": "document", "source": source}) == pytest.approx(as_text, rel=0.01)


def test_a_document_reaches_vllm_as_chat_and_a_pdf_goes_to_another_pool(site):
    def send(source, model="with-vllm"):
        message = {"role": "user", "content": [{"type": "document", "source": source}]}
        return Agent(site.router, "messages", model=model).send([message], EASY)

    response = send({"type": "text", "data": "The tide came in."})
    assert (route_of(response)[0], response.json()["content"][0]["text"]) == ("own", "ok")
    assert site.small.seen[-1].api == "chat"
    pdf = {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0x"}
    assert route_of(send(pdf))[0] == "large-messages"
    assert send(pdf, "own").json()["error"]["code"] == "untranslatable"
    assert len(site.small.seen) == 1


@pytest.mark.parametrize("client", ["chat", "responses"])
def test_a_translated_agents_history_is_billed_as_cached(site, client):
    cache, prompts = PromptCache(), []

    def answer(seen):
        api_rules.anthropic(seen.body)
        usage = cache.usage(seen.body)
        prompts.append(sum(usage.values()))
        calls = [f"toolu_{len(prompts)}_{n}" for n in range(12)]
        return reply_with(Answer(calls=calls).body("messages", "m") | {"usage": usage})

    site.small.default = answer
    agent = Agent(site.router, client, model="messages")
    responses = [agent.say("Fix this log: " + "line " * 2000, EASY)]
    responses += [agent.answer_tools(EASY) for _ in range(3)]
    cached = [site.router.trace(response)["cached_tokens"] for response in responses]
    assert cached == [0, *prompts[:-1]]
