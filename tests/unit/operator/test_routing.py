"""What the operator publishes, and what a router makes of it."""

import base64
import json
from dataclasses import replace

import pytest

from saar_operator.plan._publish.publication import pool_keys, routing_map
from saar_operator.plan._publish.routing import plan_routing
from saar_operator.plan._workloads.workloads import wanted_objects
from saar_router.cluster._contract.names import ROUTING_MAP
from saar_router.cluster._contract.routing_map import FORMAT_ANNOTATION, RESOURCES_KEY
from saar_router.cluster.assembly import Assembly
from saar_router.cluster.follow import replicas_by_pool
from saar_router.resources.configuration import Configuration, ConfigurationError
from saar_router.resources.files import FileLoad
from saar_router.resources.parsing import parse_resource
from tests.unit.operator.snapshots import (
    FROM_SECRET,
    hosted,
    local,
    pod,
    route,
    secrets,
    snapshot,
    stored,
)

BAD_REGEX = [{"regex": "(?=look)"}]


def published(state):
    return routing_map(plan_routing(state), state)


def reasons(routing):
    return {str(key): verdict.reason for key, verdict in routing.refusals.items()}


async def load(assembly, state, *, keys_of=None, refuse=None):
    """The configurations that the router took."""
    taken = []

    async def use(configuration):
        if refuse in configuration.decisions:
            raise ConfigurationError(f"RoutingDecision {refuse}: no embedding model")
        taken.append(configuration)

    keys = pool_keys(plan_routing(keys_of or state), state)
    await assembly.load({ROUTING_MAP: published(state)}, keys, use)
    return taken


def test_the_config_map_depends_on_neither_order_nor_history():
    objects = [local(), hosted(), route("b"), route("a")]
    first = snapshot(*objects)
    assert published(snapshot(*reversed(objects))) == published(first)
    assert published(snapshot(*objects, after=first)) == published(first)


@pytest.mark.parametrize("text", ["plain", "a\nb", "a\u2028b", "a\x85b", "\x7f", "--- 你好 😀"])
async def test_routers_and_saar_validate_read_what_was_applied(text, tmp_path):
    objects = [
        hosted("qwen"),
        route(matches=[{"keywords": [text + "!"], "not": {"hasTools": True}}]),
    ]
    state = snapshot(*objects)
    file = tmp_path / RESOURCES_KEY
    file.write_text(published(state)["data"][RESOURCES_KEY], encoding="utf-8")

    for configuration in (*await load(Assembly(), state), FileLoad([file]).configuration):
        read = [configuration.pools["qwen"], configuration.decisions["agentic"]]
        assert read == list(map(parse_resource, objects))


def test_a_bad_edit_leaves_the_last_good_generation_in_force():
    edited = stored(route(matches=BAD_REGEX), generation=2)
    routing = plan_routing(snapshot(edited, route("other"), after=snapshot(route())))

    assert routing.decisions.keys() == {"agentic", "other"}
    assert routing.decisions["agentic"].metadata.generation == 1
    (refusal,) = routing.refusals.values()
    assert refusal.message.endswith("Generation 1 stays in force")


def test_an_object_that_was_made_anew_inherits_nothing():
    anew = stored(route(matches=BAD_REGEX), uid="another")
    assert not plan_routing(snapshot(anew, after=snapshot(route()))).decisions


@pytest.mark.parametrize(
    ("first", "refused"), [(local(), "RoutingDecision agentic"), (route(), "ModelPool qwen")]
)
def test_of_two_objects_that_claim_a_name_the_newcomer_is_refused(first, refused):
    claiming = route(models=["qwen"])
    before = snapshot(first if first["kind"] == "ModelPool" else claiming)
    routing = plan_routing(snapshot(local(), claiming, after=before))
    assert reasons(routing) == {refused: "NameConflict"}


def test_what_would_overfill_the_config_map_is_refused_alone():
    bulky = [local(f"p{n}", allowedCallers=["é" * 1000] * 240) for n in range(3)]
    routing = plan_routing(snapshot(*bulky, local()))
    assert reasons(routing) == {"ModelPool p2": "ConfigurationTooLarge"}
    assert "qwen" in routing.pools


def test_a_deleted_pool_is_cordoned_while_it_has_pods():
    draining = snapshot(after=snapshot(local()), pool_pods=[pod(draining=True)])
    assert plan_routing(draining).pools["qwen"].spec.cordoned
    assert not plan_routing(snapshot(after=draining)).pools


@pytest.mark.parametrize("damage", ["", "--- {}", "not json", "--- []"])
def test_a_damaged_config_map_is_rebuilt(damage):
    state = snapshot(local(), route())
    damaged = published(state) | {"data": {RESOURCES_KEY: damage}}
    assert published(replace(state, routing_map=damaged)) == published(state)


@pytest.mark.parametrize("saved", [b"sk-1", b"sk-1\n", b"sk-1\r\n", b"\xef\xbb\xbfsk-1"])
async def test_a_key_reaches_routers_through_the_secret_alone(saved):
    state = snapshot(hosted(external={"apiKey": FROM_SECRET}), secrets=secrets(saved))
    (configuration,) = await load(Assembly(), state)

    assert configuration.pool_keys == {"hosted": "sk-1"}
    for form in ("sk-1", base64.b64encode(b"sk-1").decode()):
        assert form not in json.dumps(published(state))


@pytest.mark.parametrize("saved", [b"", b"sk-1\nx-other: 1", "sk-1".encode("utf-16"), b"k" * 5000])
def test_a_secret_that_holds_no_key_is_refused_without_being_quoted(saved):
    state = snapshot(hosted(external={"apiKey": FROM_SECRET}), secrets=secrets(saved))
    (refusal,) = plan_routing(state).refusals.values()
    assert refusal.reason == "InvalidSecret"
    assert "sk-1" not in refusal.message


async def test_a_pool_whose_key_goes_missing_is_cordoned_until_it_is_back():
    pool, assembly = hosted(external={"apiKey": FROM_SECRET}), Assembly()
    before = snapshot(pool, secrets=secrets(b"sk-1"))
    await load(assembly, before)

    missing = snapshot(pool, after=snapshot(pool, after=before))
    (configuration,) = await load(assembly, missing)
    assert configuration.pools["hosted"].spec.cordoned
    assert configuration.pool_keys == {}
    assert published(snapshot(pool, after=missing, secrets=before.secrets)) == published(before)


def test_a_literal_token_in_a_pods_settings_stays_out_of_the_config_map():
    vllm = {"args": ["--hf-token", "hf_1"], "env": [{"name": "HF_TOKEN", "value": "hf_1"}]}
    assert "hf_1" not in json.dumps(published(snapshot(local(vllm=vllm))))


async def test_routers_get_an_ability_once_every_staying_replica_has_it():
    old = local(vllm={"toolCallParser": None}, contextLength=4096)
    new = local(vllm={"responsesStore": True}, contextLength=8192)

    def replica(pool, **state):
        deployment, *_ = wanted_objects(parse_resource(pool), snapshot(pool), "image")
        return pod(**state) | {"spec": deployment["spec"]["template"]["spec"]}

    async def abilities(*pods):
        (configuration,) = await load(Assembly(), snapshot(new, pool_pods=pods))
        spec = configuration.pools["qwen"].spec
        return spec.takes_tools, spec.may_store_responses, spec.context_length

    assert await abilities(replica(old), replica(new)) == (False, False, 4096)
    assert await abilities(replica(old, draining=True), replica(new)) == (True, True, 8192)


async def test_a_new_provider_never_gets_the_old_providers_key():
    held = secrets(b"old") | {"next": secrets(b"new")["provider"]}
    before = snapshot(hosted(external={"apiKey": FROM_SECRET}), secrets=held)
    moved = {
        "endpoints": ["http://next.invalid/v1"],
        "apiKey": {"secretKeyRef": {"name": "next", "key": "key"}},
    }
    after, assembly = snapshot(hosted(external=moved), secrets=held), Assembly()
    await load(assembly, before)

    assert await load(assembly, after, keys_of=before) == []
    (configuration,) = await load(assembly, after)
    assert configuration.pool_keys == {"hosted": "new"}


async def test_a_decision_that_a_router_cannot_load_holds_up_no_other():
    state = snapshot(local(), route("similar"), route("plain"))
    (configuration,) = await load(Assembly(), state, refuse="similar")
    assert configuration.decisions.keys() == {"plain"}


async def test_a_router_logs_each_warning_once(caplog):
    assembly, pool = Assembly(), hosted(price={"input": 8, "cachedInput": 0})
    await load(assembly, snapshot(pool))
    await load(assembly, snapshot(pool, local(), route()))
    (line,) = caplog.messages
    assert line.startswith("ModelPool hosted: spec.price.cachedInput: is 0")


async def test_a_router_refuses_a_format_that_it_does_not_know():
    newer = published(snapshot(local()))
    newer["metadata"]["annotations"][FORMAT_ANNOTATION] = "2"
    with pytest.raises(ConfigurationError, match="has format 2; this release reads 1"):
        await Assembly().load({ROUTING_MAP: newer}, None, None)


def test_a_replica_is_a_uid_and_a_restart_count():
    pods = [pod("a", restartCount=2), pod("b", ready=False), pod("c", draining=True), pod("d")]
    pods[3]["status"]["phase"] = "Failed"
    replicas = replicas_by_pool(pods, Configuration())["qwen"]
    assert [(each.id, each.healthy, each.draining) for each in replicas] == [
        ("uid-a.2", True, False),
        ("uid-b.0", False, False),
        ("uid-c.0", True, True),
    ]


def test_a_pool_made_anew_with_another_model_gets_none_of_the_old_pods():
    configuration = Configuration(pools={"qwen": parse_resource(local(model="org/next"))})
    assert replicas_by_pool([pod(draining=True)], configuration) == {}
