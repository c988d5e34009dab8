"""Real vLLM as an external pool: `saar check`, text completions, and its errors."""

from contextlib import closing

import pytest
from typer.testing import CliRunner

from saar_router.cli.main import app
from tests.support.agent import Agent
from tests.support.manifests import decision, pool
from tests.support.router import Router, route_of
from tests.vllm.servers import POOL, serving

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    folder = tmp_path_factory.mktemp("providers")
    with serving(folder / "vllm.log") as root:
        external = {"provider": "vLLM", "apis": None}
        manifests = [
            pool("typo", f"{root}/v1", model=POOL.model.lower(), external=external),
            pool("smol", f"{root}/v1", model=POOL.model, external=external),
            decision("all", "typo", "smol", selector={"type": "Static"}),
        ]
        with closing(Router(folder, manifests)) as router:
            yield router


def test_the_check_passes_the_right_pool_and_corrects_the_wrong_name(router):
    result = CliRunner().invoke(app, ["check", str(router.file), "--timeout", "600"])

    assert "1 of 2 pools failed: typo" in result.output, result.output
    assert f"did you mean {POOL.model}?" in result.output
    assert "repeated tokens cached" in result.output
    assert "2,048, as reported" in result.output


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_an_unknown_model_is_the_accounts_fault_in_every_api(router, api):
    trace = router.trace(Agent(router, api, model="typo").say("hi"))

    assert trace["error"] == "pool_model_unknown"
    assert route_of(Agent(router).say("hi", max_tokens=2))[0] == "smol"


def test_a_session_resumes_with_another_models_encrypted_reasoning(router):
    agent = Agent(router, "responses", model="smol", max_output_tokens=16)
    agent.history = [
        {"role": "user", "content": "Hello"},
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAAforeign"},
        {"role": "assistant", "content": "Hello."},
    ]

    traces = [router.trace(agent.say(text)) for text in ("Go on.", "More.")]

    assert [(trace["status"], trace["dropped_reasoning"]) for trace in traces] == [(200, True)] * 2
    assert traces[1]["failed_attempts"] == []


@pytest.mark.parametrize("stream", [False, True])
def test_a_text_completion_is_counted(router, stream):
    body = {"model": "smol", "prompt": "The capital of France is", "max_tokens": 4}

    response = router.http.post("/v1/completions", json=body | {"stream": stream, "temperature": 0})

    trace = router.trace(response)
    assert "Paris" in response.text
    assert (trace["completion_tokens"], trace["usage_estimated"]) == (4, False)


def test_a_chat_model_has_no_embeddings(router):
    response = router.http.post("/v1/embeddings", json={"model": "smol", "input": "hi"})
    assert response.json()["error"]["code"] == "route_not_served"
