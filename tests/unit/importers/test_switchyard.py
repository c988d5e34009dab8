import pytest

from saar_router.importers.source import SourceError
from tests.support.importing import imported, ref_names, sample

CLASSIFIER = 'type = "llm_classifier"\nclassifier_target = "c"\n'
TIERS = 'weak_target = "a"\nstrong_target = "b"\n'


def with_route(route, api="openai_chat", url="http://127.0.0.1:1/v1", route_id="r"):
    targets = "".join(f'[targets.{name}]\nid = "m-{name}"\nllm_client = "c"\n' for name in "abc")
    client = f'[llm_clients.c]\nformat = "{api}"\nbase_url = "{url}"\n'
    return imported(f'{client}{targets}[routes.r]\nid = "{route_id}"\n{route}', "routes.toml")


def test_targets_become_pools_ranked_by_their_roles():
    pools = sample("switchyard.toml").pools
    strong = pools["strong"]
    assert (strong.model, strong.external.api_key.env) == ("acme-large", "HOSTED_KEY")
    assert strong.external.endpoints == ["http://127.0.0.1:8002/v1"]
    assert strong.quality > pools["weak"].quality


def test_routes_become_decisions():
    decisions = sample("switchyard.toml").decisions
    assert {
        name: (*spec.models, spec.selector.type, spec.session.policy, *ref_names(spec))
        for name, spec in decisions.items()
    } == {
        "agent": ("agent", "Static", "PerRequest", "strong"),
        "agent-subagents": ("agent", "Static", "PerRequest", "weak"),
        "split": ("team/split", "Random", "PerRequest", "weak", "strong"),
        "judged": ("judged", "Classifier", "Sticky", "strong", "weak"),
        "rescue": ("rescue", "Escalation", "PerRequest", "weak", "strong"),
        "staged": ("staged", "Stage", "PerRequest", "weak", "strong"),
    }
    assert [ref.weight for ref in decisions["split"].model_refs] == [0, 2.5]
    assert decisions["split"].selector.seed == 7
    assert decisions["judged"].session.message_hash_fallback
    assert decisions["rescue"].selector.confirmations == 3
    assert decisions["staged"].selector.escalate_mid_loop


@pytest.mark.parametrize(
    "lost", ["noop", "base_threshold", "confidence_threshold", "extra_headers"]
)
def test_what_is_lost_is_named(lost):
    assert lost in sample("switchyard.toml").notes


@pytest.mark.parametrize("path", ["", "/v1/", "/v1/messages"])
def test_every_form_of_a_messages_url_gives_one_base(path):
    route = 'type = "passthrough"\ntarget = "a"'
    pool = with_route(route, "anthropic_messages", f"http://127.0.0.1:1{path}").pools["a"]
    assert (pool.external.endpoints, pool.apis) == (["http://127.0.0.1:1/v1"], ["messages"])


@pytest.mark.parametrize(
    ("setting", "policy"),
    [
        ("", "PerRequest"),
        ('classify_trigger = "user_turn"', "UserTurn"),
        ("session_affinity = true", "Sticky"),
    ],
)
def test_the_trigger_becomes_the_session_policy(setting, policy):
    assert with_route(CLASSIFIER + TIERS + setting).decisions["r"].session.policy == policy


@pytest.mark.parametrize(
    "route",
    [
        CLASSIFIER + 'targets = ["a", "b"]\ndefault_target = "b"',
        'type = "llm_classifier"\ndefault_target = "hard"\n'
        'models = {judge = ["c"], any = ["a", "b"], hard = ["b"]}',
    ],
)
def test_a_custom_classifier_lists_its_default_first(route):
    decision = with_route(f'mode = "custom"\n{route}').decisions["r"]
    assert (ref_names(decision), decision.selector.judge.pool) == (["b", "a"], "c")


def test_a_composite_route_keeps_its_classifier_and_names_the_rest():
    result = with_route(
        'type = "composite"\nclassifier = {target = "c", classify_trigger = "user_turn"}\n'
        'stage = {efficient_target = "a", capable_target = "b"}'
    )
    assert result.decisions["r"].session.policy == "UserTurn"
    assert "tool signals no longer overrule it" in result.notes


def test_a_target_named_like_a_route_does_not_take_its_requests():
    result = with_route('type = "passthrough"\ntarget = "b"', route_id="a")
    assert "a" not in result.pools
    assert result.pools["a-2"].model == "m-a"


def test_a_star_in_an_id_does_not_become_a_wildcard():
    result = with_route('type = "passthrough"\ntarget = "b"', route_id="gpt-*")
    assert (result.decisions, "routes.r: left out" in result.notes) == ({}, True)


@pytest.mark.parametrize(
    ("route", "message"),
    [
        ('type = "passthrough"\ntarget = "z"', r"routes.r.target names z, which \[targets\] lacks"),
        ('type = "random"\ntargets = ["a", "b"]\nweights = [1]', "one weight for each target"),
        ('type = "random"\ntargets = ["a"]\nweights = [0]', "weight above 0"),
        (CLASSIFIER + TIERS + 'classify_trigger = "daily"', "must be one of every_request"),
    ],
)
def test_a_faulty_route_is_an_error(route, message):
    with pytest.raises(SourceError, match=message):
        with_route(route)


def test_a_hosted_client_keeps_its_version_and_gets_its_providers_profile():
    url = (
        "https://acme.openai.azure.com/openai/deployments/d/chat/completions?api-version=2024-10-21"
    )
    result = with_route('type = "passthrough"\ntarget = "a"', "openai_chat", url)
    external = result.pools["a"].external
    assert external.endpoints == ["https://acme.openai.azure.com/openai/deployments/d"]
    assert (external.provider, external.query) == ("AzureOpenAI", {"api-version": "2024-10-21"})
    assert result.notes == ""


def test_omitted_fields_stay_omitted():
    result = imported(
        """
        llm_clients.c = { format = "openai_responses", base_url = "http://127.0.0.1:1/v1" }
        targets.a = { id = "a", llm_client = "c", omit_body_fields = ["max_output_tokens"] }
        """,
        "routes.toml",
    )
    assert result.pools["a"].external.omit_fields == ["max_output_tokens"]
    assert "untranslated" in result.notes
