import pytest

from saar_router.importers.backends import PLACEHOLDER_URL
from saar_router.resources.decision import SessionRules
from saar_router.resources.pool import Price
from tests.support.importing import imported, ref_names, sample


def with_backends(*backends, **model):
    return imported({"providers": {"models": [{"name": "m", "backend_refs": backends, **model}]}})


def winners(*decisions):
    """The decisions' names in the order in which the router tries them."""
    rules = {"type": "keyword", "name": "k"}
    routing = {
        "signals": {"keywords": [{"name": "k", "keywords": ["k"]}]},
        "decisions": [{"rules": rules, "modelRefs": [{"model": "m"}]} | d for d in decisions],
    }
    specs = imported({"routing": routing}).decisions
    return sorted(specs, key=lambda name: (-specs[name].priority, name))


def test_models_become_pools():
    pools = sample("semantic-router.yaml").pools
    small, large = pools["small"], pools["acme-large-v2"]
    assert (small.model, small.quality, small.context_length) == ("Qwen/Qwen3-8B", 0.64, 40960)
    assert small.price == Price(input=0.05, cachedInput=0.01, output=0.1)
    assert small.external.endpoints == ["http://127.0.0.1:8001/v1"]
    assert (large.model, large.price.cache_write) == ("Acme/Large_V2", 10)


def test_decisions_keep_their_priority_above_the_default_model():
    decisions = sample("semantic-router.yaml").decisions
    assert {name: (spec.priority, ref_names(spec)) for name, spec in decisions.items()} == {
        "real-outage": (30, ["acme-large-v2"]),
        "heavy": (20, ["acme-large-v2"]),
        "default": (0, ["small"]),
        "direct-acme-large-v2": (0, ["acme-large-v2"]),
    }
    assert decisions["heavy"].models == ["auto", "vllm-sr/auto", "MoM"]
    assert decisions["direct-acme-large-v2"].models == ["Acme/Large_V2"]


@pytest.mark.parametrize(
    "lost", ["use_reasoning", "system_prompt", "domain law", "domains", "--api-keys-file"]
)
def test_what_is_lost_is_named(lost):
    assert lost in sample("semantic-router.yaml").notes


def test_a_setting_that_the_importer_has_never_heard_of_is_named():
    result = with_backends({"endpoint": "127.0.0.1:1"}, pricing={"per_image": 2})
    assert result.notes == "providers.models[m].pricing: not carried over: per_image"


def test_a_bare_session_aware_fragment_imports_with_pools_to_fill_in():
    result = imported("""
        routing:
          decisions:
            - name: agentic_routing
              modelRefs: [{model: qwen3-8b}, {model: qwen3-32b}]
              algorithm:
                type: session_aware
                session_aware:
                  base_method: hybrid
                  idle_timeout_seconds: 0
                  tool_loop_hard_lock: false
                  context_portability_hard_lock: false
                  decision_drift_reset: false
                  prefix_cache_weight: 0.3
                  switch_history_weight: 0.1
                  remaining_turn_prior_horizon: 12
                  stay_bias: 0.2
    """)
    decision = result.decisions["agentic-routing"]
    assert (ref_names(decision), decision.matches) == (["qwen3-8b", "qwen3-32b"], [])
    assert decision.selector.type == "Hybrid"
    assert decision.session == SessionRules(
        idleTimeoutSeconds=0,
        toolLoopHardLock=False,
        contextPortabilityHardLock=False,
        decisionDriftReset=False,
        prefixCacheWeight=0.3,
        switchHistoryWeight=0.1,
        expectedTurns=12,
    )
    assert result.pools["qwen3-8b"].external.endpoints == [PLACEHOLDER_URL]
    for remark in ("qwen3-8b: fill in external.endpoints", "fill in quality", "stay_bias"):
        assert remark in result.notes


@pytest.mark.parametrize(
    "layout",
    [
        """
        vllm_endpoints: [{name: one, address: "::1", port: 8000}]
        model_config: {m: {preferred_endpoints: [one], pricing: {prompt_per_1m: 2}}}
        default_model: m
        keyword_rules: [{name: k, operator: OR, keywords: [hello]}]
        decisions: [{name: d, rules: {type: keyword, name: k}, modelRefs: [{model: m}]}]
        """,
        """
        version: v0.1
        providers:
          models: [{name: m, endpoints: [{endpoint: "[::1]:8000/v1"}], pricing: {prompt_per_1m: 2}}]
          default_model: m
        signals: {keywords: [{name: k, operator: OR, keywords: [hello]}]}
        decisions: [{name: d, rules: {type: keyword, name: k}, modelRefs: [{model: m}]}]
        """,
        """
        config:
          Providers:
            defaults: {default_model: m}
            models:
              - {name: m, backendRefs: [{endpoint: "[::1]:8000"}], pricing: {prompt_per_1m: "2"}}
          routing:
            signals: {keywords: [{name: k, operator: or, keywords: [hello]}]}
            decisions: [{name: d, rules: {type: Keyword, name: k}, model_refs: [{model: m}]}]
        """,
    ],
    ids=["flat", "v0.1", "helm-values-loosely-typed"],
)
def test_every_layout_gives_the_same_resources(layout):
    result = imported(layout)
    assert result.pools["m"].external.endpoints == ["http://[::1]:8000/v1"]
    assert result.pools["m"].price.input == 2
    assert result.decisions["d"].matches[0].keywords == ["hello"]
    assert (list(result.decisions), result.notes) == (["d", "default"], "")


def test_recipes_serve_their_entrypoints_and_learning_protects_their_sessions():
    result = imported("""
        global:
          router:
            learning: {enabled: true, protection: {tuning: {idle_timeout_seconds: 60}}}
        evaluation:
          records: [{benchmark: vllm-sr/operator-rating@1.0.0, model: a, metrics: {score: 0.7}}]
        entrypoints:
          - {model_names: [team/fast], recipe: fast}
          - {model_names: [team/raw], recipe: raw}
        recipes:
          - name: fast
            routing: {decisions: [{name: all, modelRefs: [{model: a, lora_name: sql}]}]}
          - name: raw
            routing:
              decisions: [{name: all, modelRefs: [{model: a}], adaptations: {mode: bypass}}]
    """)
    fast, raw = result.decisions["fast-all"], result.decisions["raw-all"]
    assert (fast.models, fast.session) == (["team/fast"], SessionRules(idleTimeoutSeconds=60))
    assert (raw.models, raw.session.policy) == (["team/raw"], "PerRequest")
    assert (result.pools[ref_names(fast)[0]].model, result.pools["a"].quality) == ("sql", 0.7)


def test_a_prompt_algorithm_becomes_a_classifier_over_the_model_cards():
    decision = imported("""
        routing:
          modelCards: [{name: a, description: Good at SQL.}]
          decisions:
            - modelRefs: [{model: a}, {model: b}]
              algorithm: {type: prompt, prompt: {model: j, timeout_seconds: 9}}
    """).decisions["decision"]
    assert [ref.description for ref in decision.model_refs] == ["Good at SQL.", "b"]
    assert (decision.selector.judge.pool, decision.selector.judge.timeout_seconds) == ("j", 9)


def test_a_decision_that_blocked_requests_does_not_become_one_that_serves_them():
    result = imported("""
        default_model: m
        decisions: [{name: block, modelRefs: [{model: m}], plugins: [{type: fast_response}]}]
    """)
    assert list(result.decisions) == ["default"]
    assert "the requests it stopped now reach a model" in result.notes


def test_decisions_are_tried_in_the_order_of_the_source():
    assert winners({"name": "a", "tier": 2, "priority": 9}, {"name": "b", "tier": 1}) == ["b", "a"]
    assert winners({"name": "a", "priority": 9, "rules": None}, {"name": "b"}) == ["b", "a"]
    assert winners({"name": "a"}, {"name": "Z"}) == ["z", "a"]


def test_awkward_names_become_distinct_kubernetes_names():
    names = ["A_b", "a-b", "模型", "auto", "x" * 99, "x" * 98, "-v1..2-", "n", "1e3", "a\nb: c"]
    result = imported({"providers": {"models": [{"name": name} for name in names]}})
    assert [pool.model for pool in result.pools.values()] == names
    assert (result.pools["a-b"].model, result.pools["v1.2"].model) == ("a-b", "-v1..2-")
    assert max(map(len, result.pools)) <= 63
    assert "name: 'n'" in result.printed


@pytest.mark.parametrize(
    ("backend", "variable"),
    [
        ({"api_key": "secret-1"}, "KEY_M"),
        ({"api_key_env": "hf_secret1"}, "KEY_M"),
        ({"api_key_env": "MY_KEY"}, "MY_KEY"),
        ({"api_key": "${MY_KEY}"}, "MY_KEY"),
        ({"api_key": "${MY_KEY:-secret-1}"}, "MY_KEY"),
    ],
)
def test_keys_become_variables_and_no_secret_is_printed(backend, variable):
    url = "http://me:secret-2@127.0.0.1:1/v1?key=secret-3"
    result = with_backends({"base_url": url, "extra_headers": {"x-key": "secret-4"}} | backend)
    assert result.pools["m"].external.api_key.env == variable
    assert result.pools["m"].external.endpoints == ["http://127.0.0.1:1/v1"]
    assert "secret" not in result.printed + result.notes


def test_one_backend_never_gets_the_key_of_another():
    result = with_backends(
        {"endpoint": "127.0.0.1:1", "api_key_env": "ONE"},
        {"endpoint": "127.0.0.1:2", "api_key_env": "TWO"},
    )
    assert result.pools["m"].external.endpoints == ["http://127.0.0.1:1/v1"]
    assert "backend_refs[1]: left out" in result.notes


@pytest.mark.parametrize(
    ("endpoint", "url"),
    [("${AT:-127.0.0.1}:1", "http://127.0.0.1:1/v1"), ("${AT}", PLACEHOLDER_URL)],
)
def test_a_url_from_the_environment_takes_its_default_or_is_left_to_fill_in(endpoint, url):
    result = with_backends({"endpoint": endpoint}, api_format="anthropic")
    assert (result.pools["m"].external.endpoints, result.pools["m"].apis) == ([url], ["messages"])
    assert "environment" in result.notes


@pytest.mark.parametrize(
    ("api_format", "backend", "path"),
    [
        ("anthropic", {"base_url": "http://127.0.0.1:8000/anthropic"}, "/anthropic/v1"),
        ("anthropic", {"base_url": "http://127.0.0.1:8000/anthropic/v1/"}, "/anthropic/v1"),
        ("anthropic", {"base_url": "http://127.0.0.1:8000"}, "/v1"),
        ("openai", {"base_url": "http://127.0.0.1:8000/v1beta/openai"}, "/v1beta/openai"),
        ("openai", {"base_url": "http://127.0.0.1:8000/mm", "provider": "minimax"}, "/mm/v1"),
        (
            "openai",
            {"base_url": "http://127.0.0.1:8000/a", "chat_path": "/b/chat/completions"},
            "/b",
        ),
        ("openai", {"endpoint": "127.0.0.1:8000", "chat_path": "/chat/completions"}, ""),
    ],
)
def test_an_endpoint_leads_to_the_route_that_the_source_called(api_format, backend, path):
    result = with_backends(backend, api_format=api_format)
    assert result.pools["m"].external.endpoints == [f"http://127.0.0.1:8000{path}"]
    assert result.notes == ""


def test_a_path_that_is_no_standard_route_is_named():
    assert "chat_path" in with_backends({"endpoint": "127.0.0.1:1", "chat_path": "/talk"}).notes


@pytest.mark.parametrize(
    ("url", "provider"),
    [
        ("https://api.openai.com/v1", "OpenAI"),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "Gemini"),
        ("https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1", "Bedrock"),
        ("http://127.0.0.1:8000/v1", None),
    ],
)
def test_a_known_host_brings_its_providers_profile_and_keeps_the_stated_api(url, provider):
    pool = with_backends({"base_url": url, "provider": "openai"}).pools["m"]
    assert (pool.external.provider, pool.apis) == (provider, ["chat"])


def test_azure_keeps_its_version_its_key_header_and_its_public_headers():
    headers = {"X-Title": "shop", "x-team": "${TEAM}", "x-key": "secret"}
    url = "http://127.0.0.1:1/openai/deployments/d"
    backend = {"provider": "azure-openai", "api_version": "2024-10-21", "extra_headers": headers}
    result = with_backends(backend | {"base_url": url})
    external = result.pools["m"].external
    assert external.query == {"api-version": "2024-10-21"}
    assert external.profile.key_headers == ("api-key",)
    assert (external.headers.pop("x-team").env, external.headers) == ("TEAM", {"x-title": "shop"})
    assert "extra_headers.x-key: not carried over" in result.notes
