"""A pool of a provider, a model and a key serves an agent of any API, on the first try."""

import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from demo.processes import free_port
from saar_router.cli.main import app
from saar_router.resources._providers import Provider
from tests.support.agent import Agent
from tests.support.manifests import pool
from tests.support.providers import KEY, RULES, WINDOW, Providers
from tests.support.router import PATHS, Router, eventually

SCHEMA = {"type": "object", "properties": {}}
# Beside its tools, each client sends the optional fields that agents and frameworks do.
FIELDS = {
    "chat": {
        "tools": [{"type": "function", "function": {"name": "lookup", "parameters": SCHEMA}}],
        "max_tokens": 64,
        "store": False,
        "user": "someone",
        "frequency_penalty": 0,
    },
    "responses": {
        "tools": [{"type": "function", "name": "lookup", "parameters": SCHEMA}],
        "instructions": "Be brief.",
        "max_output_tokens": 64,
        "store": False,
        "prompt_cache_key": "session",
    },
    "messages": {
        "tools": [{"name": "lookup", "input_schema": SCHEMA}],
        "system": "Be brief.",
        "metadata": {"user_id": "someone"},
        "temperature": 1,
    },
}
GATEWAY = {
    "headers": {"X-Team": "platform", "x-gateway": {"env": "GATEWAY"}, "user-agent": "ours"},
    "query": {"tenant": "a b&c"},
}


@pytest.fixture(scope="module")
def _running(tmp_path_factory):
    with closing(Providers()) as providers:
        manifests = [
            *map(providers.pool, RULES),
            providers.pool("openai", named="gateway", external=GATEWAY),
        ]
        env = {"SCRIPTED_KEY": KEY, "GATEWAY": "Basic hush"}
        with closing(Router(tmp_path_factory.mktemp("providers"), manifests, env=env)) as router:
            router.providers = providers
            yield router


@pytest.fixture
def router(_running):
    _running.providers.refusals.clear()
    return _running


def test_every_provider_is_scripted():
    assert {rules.provider for rules in RULES.values()} == set(Provider)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", PATHS)
@pytest.mark.parametrize("name", RULES)
def test_a_tool_loop_and_a_further_turn_are_served_without_a_refusal(router, name, api, stream):
    agent = Agent(router, api, stream=stream, model=name, **FIELDS[api])
    if api != "messages":
        agent.history.append({"role": "developer", "content": "Use the tool."})

    replies = [agent.say("Look it up.")]
    assert agent.open_calls, router.providers.refusals
    replies += [agent.answer_tools(), agent.say("Thanks.")]

    assert router.providers.refusals == []
    assert [reply.status_code for reply in replies] == [200] * 3
    assert not router.trace(replies[-1])["usage_estimated"]


def test_probes_carry_each_providers_key_and_query(router):
    eventually(lambda: set(router.providers.listings) == set(RULES))
    models = router.http.get("/v1/models").text
    assert str(WINDOW) in models


def test_headers_and_query_go_with_turns_probes_and_stored_responses(router):
    agent = Agent(router, "responses", model="gateway", headers={"x-team": "the client's"})
    router.http.get(f"/v1/responses/{agent.say('hi').json()['id']}?stream=false")

    calls = [seen for seen in router.providers.seen if "tenant" in seen.path]

    endings = {seen.path.rpartition("/")[2].partition("?")[0][:5] for seen in calls}
    assert endings == {"model", "respo", "resp_"}
    assert calls[-1].path.endswith("?stream=false&tenant=a%20b%26c")
    wanted = {"x-team": "platform", "x-gateway": "Basic hush", "user-agent": "ours"}
    assert all(wanted.items() <= seen.headers.items() for seen in calls)
    assert "hush" not in router.log + router.http.get("/v1/routing/status").text


def test_a_router_refuses_to_be_its_own_pool(tmp_path):
    port, file = free_port(), tmp_path / "pool.json"
    file.write_text(json.dumps(pool("p", f"http://127.0.0.1:{port}/v1")))

    result = CliRunner().invoke(app, ["serve", "-f", str(file), "--port", str(port)])

    assert (result.exit_code, "this router's own address" in result.output) == (1, True)
