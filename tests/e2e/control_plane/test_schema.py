"""The CRDs on a real API server."""

import pytest

from saar_operator.crds.rules import RULES
from saar_router.resources.configuration import ConfigurationError
from saar_router.resources.parsing import parse_resource
from saar_router.resources.vllm import RESERVED_FLAGS
from tests.e2e.harness.cluster import CommandFailed
from tests.e2e.harness.objects import adapter_pool, decision, external_pool, resource, vllm_pool

URL = "http://models.invalid/v1"
REF = {"name": "keys", "key": "key"}
BOUNDS = {"minContextTokens": 2, "maxContextTokens": 1}

BY_PROVIDER = {"provider": "Anthropic", "headers": {"a": "text", "b": {"secretKeyRef": REF}}}
WRONG_ANYWHERE = {
    "needs exactly one of vllm and external": resource("ModelPool", "p", {"model": "m"}),
    "an adapter shares its base's queue": adapter_pool("p", "q", queue={}),
    "an adapter shares its base's maxConc": adapter_pool("p", "q", maxConcurrentRequests=1),
    "an adapter shares its base's disruption": adapter_pool("p", "q", disruption={}),
    "an adapter shares its base's autosc": adapter_pool("p", "q", autoscaling={"maxReplicas": 2}),
    "disruption needs vllm": external_pool("p", URL, disruption={}),
    "a maxUnavailable of 0 needs": vllm_pool("p", {"rollout": {"maxUnavailable": 0}}),
    "a maxUnavailable of 0 needs a": vllm_pool(
        "p", {"rollout": {"maxUnavailable": "0%", "maxSurge": "0%"}}
    ),
    "maxSurge in body should match": vllm_pool("p", {"rollout": {"maxSurge": "1"}}),
    "greater than or equal to 0": vllm_pool("p", disruption={"maxUnavailable": -1}),
    "serviceAccountName must not": vllm_pool("p", {"serviceAccountName": "saar-operator"}),
    "needs exactly one of value and valueFrom": vllm_pool("p", {"env": [{"name": "A"}]}),
    "endpoints must be URLs": external_pool("p", "http://user:key@models.invalid/v1"),
    "needs endpoints": resource(
        "ModelPool", "p", {"model": "m", "external": {"provider": "Bedrock"}}
    ),
    "autoscaling needs vllm": external_pool("p", URL, autoscaling={"maxReplicas": 2}),
    "minReplicas exceeds": vllm_pool("p", autoscaling={"minReplicas": 3, "maxReplicas": 2}),
    "minContextTokens exceeds": decision("d", "p", matches=[BOUNDS]),
    "not: Invalid value": decision("d", "p", matches=[{"not": BOUNDS}]),
    "Classifier and Escalation need": decision("d", "p", selector={"type": "Classifier"}),
    "escalateMidLoop needs": decision("d", "p", selector={"escalateMidLoop": True}),
    "downgradeTo lists a pool twice": resource(
        "Caller", "c", {"budget": {"amount": 1, "period": "Day", "downgradeTo": ["p", "p"]}}
    ),
    "modelRefs lists a pool twice": decision("d", "p", "p"),
    "session.latchOnly names": decision("d", "p", session={"latchOnly": ["q"]}),
    "Random needs": decision(
        "d", modelRefs=[{"name": "p", "weight": 0}], selector={"type": "Random"}
    ),
    "less than or equal to 1": vllm_pool("p", quality=1.5),
    "sharedMemory in body should match": vllm_pool("p", {"sharedMemory": "8 GB"}),
    "unknown field": decision("d", "p", sesion={"policy": "Sticky"}),
    **{
        f"args must not hold {flag}:": vllm_pool(
            "p", {"args": [f"--{flag[2:].replace('-', '_')}=1"]}
        )
        for flag in RESERVED_FLAGS
    },
}
WRONG_IN_A_CLUSTER = {
    "needs secretKeyRef; env": external_pool("p", URL, {"apiKey": {"env": "KEY"}}),
    "needs configMapKeyRef; file": decision("d", "p", selector={"calibration": {"file": "f"}}),
    "model must not start with -": vllm_pool("p", model="--help"),
}
WRONG_AS_AN_EDIT = {
    "model is immutable": {"model": "another"},
    "revision is immutable": {"vllm": {"revision": "v2"}},
    "revision is immutable,": {"vllm": {"revision": None}},
}


@pytest.fixture(scope="module")
def cluster(control_plane):
    cluster = control_plane.new_namespace("schema")
    cluster.apply(vllm_pool("pinned", {"revision": "v1"}))
    return cluster


def test_each_rule_has_a_rejected_example():
    examples = (
        *WRONG_ANYWHERE,
        *WRONG_IN_A_CLUSTER,
        *WRONG_AS_AN_EDIT,
        "adapter.pool is immutable",
    )
    messages = [rule.message for rules in RULES.values() for rule in rules]
    assert [message for message in messages if not message.startswith(examples)] == []


@pytest.mark.parametrize("message", WRONG_ANYWHERE)
def test_the_api_server_and_the_router_refuse_the_same_mistakes(cluster, message):
    with pytest.raises(CommandFailed, match=message):
        cluster.apply(WRONG_ANYWHERE[message])
    with pytest.raises(ConfigurationError):
        parse_resource(WRONG_ANYWHERE[message])


@pytest.mark.parametrize("message", WRONG_IN_A_CLUSTER)
def test_what_would_reach_into_a_pod_is_refused(cluster, message):
    with pytest.raises(CommandFailed, match=message):
        cluster.apply(WRONG_IN_A_CLUSTER[message])


@pytest.mark.parametrize("message", WRONG_AS_AN_EDIT)
def test_a_pool_keeps_its_model(cluster, message):
    with pytest.raises(CommandFailed, match=message):
        cluster.patch("modelpool", "pinned", {"spec": WRONG_AS_AN_EDIT[message]})


def test_an_adapter_keeps_its_base(cluster):
    cluster.apply(adapter_pool("tuned", "pinned"))
    with pytest.raises(CommandFailed, match=r"adapter\.pool is immutable"):
        cluster.apply(adapter_pool("tuned", "another"))


@pytest.mark.parametrize(
    "manifest",
    [
        vllm_pool("surging", {"rollout": {"maxSurge": "25%", "maxUnavailable": 0}}, disruption={}),
        vllm_pool("least", {"resources": {"limits": {"cpu": 8, "memory": "1.5Gi"}}}),
        vllm_pool("placed", {"placement": {"affinity": {"nodeAffinity": {}}}}),
        external_pool("hosted", "HTTPS://[::1]:8443/v1/", {"apiKey": {"secretKeyRef": REF}}),
        resource("ModelPool", "claude", {"model": "m", "external": BY_PROVIDER}),
        decision("least", "p"),
        decision("random", "p", "q", selector={"type": "Random"}, session={"latchOnly": ["q"]}),
        decision("judged", "p", selector={"type": "Escalation", "judge": {"pool": "j"}}),
        decision("matched", "p", matches=[{"keywords": ["a"], "not": {"hasTools": True}}]),
    ],
    ids=lambda manifest: manifest["metadata"]["name"],
)
def test_a_cluster_fills_in_the_same_defaults_as_a_file(cluster, manifest):
    cluster.apply(manifest)
    stored = cluster.get(manifest["kind"], manifest["metadata"]["name"])
    assert stored["spec"] != manifest["spec"]
    assert parse_resource(stored).spec == parse_resource(manifest).spec


def test_kubectl_explains_fields_and_knows_the_short_names(cluster):
    assert "cache counts as cold" in cluster.kubectl(
        "explain", "rd.spec.session.idleTimeoutSeconds"
    )
    assert "org/pinned" in cluster.kubectl("get", "mp")
    assert "modelpool.saar.dev/pinned" in cluster.kubectl("get", "saar", "-o", "name")
