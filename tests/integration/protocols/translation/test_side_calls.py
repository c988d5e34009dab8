"""What clients need beside inference, and the SDK lines of docs/clients.md."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import anthropic
import openai
import pytest
from anthropic.types import ModelInfo
from openai.types import Model

from tests.support.agent import Agent
from tests.support.backend import Backend, Raw, failure
from tests.support.manifests import decision, pool
from tests.support.pasting import pasted
from tests.support.replies import Answer
from tests.support.router import Router, route_of

COUNT = "/v1/messages/count_tokens?beta=true"
WORDS = [{"role": "user", "content": "word " * 400}]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("side")
    (folder / "keys").write_text("ada:ada-key\nroot:root-key:admin\n")
    with closing(Backend()) as backend:
        manifests = [
            pool("small", backend, apis=["chat"], quality=0.1, contextLength=32_000),
            pool("large", backend, apis=["messages"], quality=0.9, contextLength=200_000),
            pool("private", backend, allowedCallers=["root"]),
            decision("all", "small", "large", models=["auto", "claude-*"]),
        ]
        with closing(Router(folder, manifests, "--api-keys-file", folder / "keys")) as router:
            router.http.headers["x-api-key"] = "root-key"
            yield SimpleNamespace(router=router, backend=backend)


@pytest.fixture
def router(running):
    return running.router


@pytest.fixture
def backend(running):
    running.backend.reset()
    return running.backend


@pytest.mark.parametrize(
    ("heading", "output"),
    [("OpenAI SDK", "ok\nok from small\n"), ("Anthropic SDK", "ok\n"), ("Agents SDK", "ok\n")],
)
def test_the_lines_of_the_docs_run(router, backend, monkeypatch, capsys, heading, output):
    monkeypatch.setenv("ROUTER_KEY", "ada-key")
    [lines] = pasted(heading, router.url)
    # `run_sync` uses the thread's event loop, and would leave one of its own making open.
    with asyncio.Runner():
        exec(lines, {})
    assert capsys.readouterr().out == output


def test_both_sdks_and_codex_read_the_windows_of_the_models_that_the_caller_may_use(router):
    windows = {"auto": 32_000, "small": 32_000, "large": 200_000}
    with anthropic.Anthropic(base_url=router.url, api_key="ada-key") as client:
        assert {model.id: model.max_input_tokens for model in client.models.list()} == windows
        ModelInfo.model_validate(client.models.retrieve("auto").to_dict())
    with openai.OpenAI(base_url=f"{router.url}/v1", api_key="ada-key") as client:
        listed = client.models.list()
        assert {model.id: model.context_length for model in listed} == windows
        assert {model["slug"]: model["context_window"] for model in listed.models} == windows
        Model.model_validate(client.models.retrieve("large").to_dict())
        with pytest.raises(openai.NotFoundError):
            client.models.retrieve("private")
    assert "context_length" not in router.http.get("/v1/models/private").json()


def test_a_name_that_a_pattern_routes_can_be_looked_up(router):
    assert router.http.get("/v1/models/claude-any").json()["max_input_tokens"] == 32_000


@pytest.mark.parametrize("version", ["2023-06-01", "2026-10-21"])
@pytest.mark.parametrize("key", [{"x-api-key": "ada-key"}, {"authorization": "Bearer ada-key"}])
def test_either_key_header_and_any_version_are_accepted(router, backend, key, version):
    request = Agent(router, "messages", headers={"anthropic-version": version}).request(WORDS, 1)
    del request.headers["x-api-key"]
    request.headers.update(key)

    assert route_of(router.http.send(request))[0] == "large"
    assert backend.seen[0].headers["anthropic-version"] == version


def count(router, model, history=WORDS, **headers):
    response = router.http.post(COUNT, json={"model": model, "messages": history}, headers=headers)
    return response.json()["input_tokens"], response.headers["x-saar-token-count"]


def test_a_messages_pool_counts_and_the_router_estimates_for_the_rest(router, backend):
    backend.will(Raw([b'{"input_tokens": 407}']), failure(500))
    estimate = pytest.approx(500, abs=20), "estimate"

    assert count(router, "large") == (407, "pool")
    assert count(router, "large") == estimate
    assert count(router, "small") == estimate
    assert [seen.body["model"] for seen in backend.seen] == ["large-model"] * 2


def test_counting_shows_no_pool_the_signed_reasoning_of_another(router, backend):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    history = [*WORDS, {"role": "assistant", "content": [thinking]}, *WORDS]

    assert count(router, "large", history)[1] == "estimate"
    assert backend.seen == []


def test_counting_moves_no_session_and_leaves_no_trace(router, backend):
    agent = Agent(router, "messages")
    backend.will(Answer(), Raw([b'{"input_tokens": 407}']))
    agent.say("hello", 0)

    assert count(router, "auto", **agent.headers, **{"x-saar-demand": "1"}) == (407, "pool")

    following = agent.say("more", 0)
    assert route_of(following) == ("small", "preferred_is_current")
    assert router.trace(following)["turn"] == 1
    traces = router.http.get("/v1/router_replay", params={"session_id": agent.session}).json()
    assert len(traces["data"]) == 2


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"model": "unknown", "messages": WORDS}, 404),
        ({"model": "private", "messages": WORDS}, 403),
        ({"model": "auto"}, 400),
    ],
)
def test_a_count_that_cannot_be_made_is_refused_in_anthropics_envelope(router, body, status):
    response = router.http.post(COUNT, json=body, headers={"x-api-key": "ada-key"})
    assert (response.status_code, response.json()["type"]) == (status, "error")
