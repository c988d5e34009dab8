"""A provider fills in a pool, and what the pool states wins."""

import json

import pytest

from saar_router.cluster._contract.routing_map import entry_for
from saar_router.resources._providers import PROFILES, Provider
from saar_router.resources.configuration import ConfigurationError
from saar_router.resources.files import FileLoad
from saar_router.resources.parsing import parse_resource
from tests.support.manifests import pool

URL = "http://models.invalid/v1"


def manifest(**external):
    made = pool("p")
    made["spec"]["external"] = external
    return made


def read(**external):
    return parse_resource(manifest(**external)).spec.external


@pytest.mark.parametrize("provider", Provider)
def test_every_provider_has_a_profile_with_sources_and_is_named_in_any_case(provider):
    assert PROFILES[provider].sources
    for name in (provider.value, provider.lower(), provider.upper()):
        assert read(provider=name, endpoints=[URL]).provider is provider


@pytest.mark.parametrize("name", ["Azure OpenAI", "azure", "Microsoft Foundry", "LlamaCpp"])
def test_a_provider_may_be_named_as_people_write_it(name):
    assert read(provider=name, endpoints=[URL]).provider


def test_a_provider_fills_in_what_is_left_out():
    external = read(provider="Anthropic", endpoints=None, apis=None)
    assert (external.endpoints, external.apis) == (["https://api.anthropic.com/v1"], ["messages"])


@pytest.mark.parametrize(
    ("provider", "path", "apis"),
    [
        ("Bedrock", "/openai/v1", ["chat", "responses"]),
        ("Bedrock", "/anthropic/v1/", ["messages"]),
        ("Foundry", "/openai/v1", ["responses", "chat"]),
        ("AzureOpenAI", "/openai/deployments/mine", ["chat"]),
        ("DeepSeek", "/anthropic/v1", ["messages"]),
    ],
)
def test_the_endpoint_tells_which_of_a_providers_apis_is_meant(provider, path, apis):
    assert read(provider=provider, endpoints=[f"https://cloud.invalid{path}"]).apis == apis


def test_stated_fields_win_also_after_the_way_through_the_config_map():
    stated = parse_resource(manifest(provider="OpenAI", endpoints=[URL], apis=["chat"]))
    external = entry_for(stated).resource().spec.external
    assert (external.endpoints, external.apis) == ([URL], ["chat"])


def test_a_pool_without_the_new_fields_is_published_as_the_last_release_reads_it():
    line = entry_for(parse_resource(manifest(endpoints=[URL]))).line
    assert json.loads(line.removeprefix("--- "))["spec"]["external"] == {"endpoints": [URL]}


@pytest.mark.parametrize(
    ("external", "fault"),
    [
        ({}, "needs endpoints or a provider"),
        ({"provider": "Bedrock"}, "Bedrock needs endpoints, such as [https://bedrock-runtime."),
        ({"provider": "Acme"}, "provider: must be 'OpenAI', 'Anthropic'"),
        ({"provider": "OpenAI", "endpoints": []}, "endpoints: List should have at least 1"),
        ({"provider": "OpenAI", "endpoints": [3]}, "endpoints[0]: must be text"),
        ({"provider": "OpenAI", "headers": {"a b": "c"}}, "'a b' is no header name"),
        ({"provider": "OpenAI", "headers": {"Host": "c"}}, "the router sets Host itself"),
        ({"provider": "OpenAI", "headers": {"a": "1", "A": "2"}}, "names a header twice"),
        ({"provider": "OpenAI", "headers": {"a": "hush\r\nb: c"}}, "headers.a: must be 1 to"),
        ({"provider": "OpenAI", "headers": {"a": 1}}, "headers.a: must be text in quotes"),
        ({"provider": "OpenAI", "headers": {"a": {"hush": "A"}}}, "{env: NAME}"),
        ({"provider": "OpenAI", "query": {"a": 1}}, "query.a: must be text"),
    ],
)
def test_a_mistake_is_named(external, fault):
    with pytest.raises(ConfigurationError) as raised:
        read(**external)
    assert fault in str(raised.value)
    assert "hush" not in str(raised.value)


def test_a_headers_value_may_come_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("GATEWAY_TOKEN", "Bearer abc\n")
    headers = {"X-Gateway": {"env": "GATEWAY_TOKEN"}, "x-other": {"env": "NOT_SET_ANYWHERE"}}
    file = tmp_path / "pool.json"
    file.write_text(json.dumps(manifest(provider="OpenAI", headers=headers)))

    load = FileLoad([file])

    assert load.configuration.pool_keys == {"p/x-gateway": "Bearer abc"}
    (unresolved,) = load.unresolved
    assert "spec.external.headers.x-other: the variable NOT_SET_ANYWHERE is not set" in unresolved
