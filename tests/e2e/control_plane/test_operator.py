"""The operator on a real control plane, with the tests playing the kubelet."""

import json
from http import HTTPStatus

import pytest

from saar_operator.plan._workloads.scale_down import DELETION_COST
from tests.e2e.control_plane.api_proxy import BAD_WATCHES, WATCHES, api_proxy, refusal
from tests.e2e.control_plane.processes import operator
from tests.e2e.harness.cluster import CommandFailed, eventually
from tests.e2e.harness.objects import (
    await_pods,
    await_reason,
    condition,
    decision,
    external_pool,
    published,
    remove_pod,
    set_pod_status,
    vllm_pool,
)

URL = "http://models.invalid/v1"
FROZEN_PODS = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {saar.dev/pool: unranked}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}]
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}
"""


@pytest.fixture(scope="module")
def cluster(control_plane):
    with operator(control_plane):
        yield control_plane


def test_a_vllm_pool_is_scheduled_on_gpus_and_says_when_they_run_out(cluster):
    cluster.apply(vllm_pool("qwen", {"gpus": 2}, contextLength=4096))
    (pod,) = await_pods(cluster, "qwen", 1)
    assert eventually(lambda: cluster.get("pod", pod)["spec"]["nodeName"]) == "fake"
    await_reason(cluster, "mp/qwen", "Ready", "Starting")
    set_pod_status(cluster, pod)
    assert await_reason(cluster, "mp/qwen", "Ready", "ReplicasReady")["status"] == "True"
    assert cluster.get("service", "qwen")["spec"]["selector"] == {"saar.dev/pool": "qwen"}

    cluster.kubectl("scale", "mp/qwen", "--replicas=5")
    short = await_reason(cluster, "mp/qwen", "Ready", "NoFreeGPU")
    assert short["message"].startswith("1 of 5 replicas are ready. No node has 2 free amd.com/gpu")
    events = ["events", "--field-selector=involvedObject.name=qwen,reason=NoFreeGPU"]
    assert [e["type"] for e in eventually(lambda: cluster.get(*events)["items"])] == ["Warning"]


def test_drift_is_repaired(cluster):
    cluster.apply(vllm_pool("2.5-coder", {"image": "wanted"}, replicas=0))
    await_reason(cluster, "mp/2.5-coder", "Ready", "ScaledToZero")
    name = cluster.get("mp/2.5-coder")["status"]["selector"].partition("=")[2]
    cluster.kubectl("set", "image", f"deployment/{name}", "vllm=other")
    cluster.kubectl("delete", "service", name)
    cluster.patch("configmap", "saar-routing", {"data": {"resources.yaml": "--- {}"}})

    def template():
        return cluster.get("deployment", name)["spec"]["template"]

    eventually(lambda: template()["spec"]["containers"][0]["image"] == "wanted")
    eventually(lambda: cluster.get("service", name))
    eventually(lambda: "2.5-coder" in published(cluster))


def test_a_pool_that_turns_external_loses_its_workload(cluster):
    cluster.apply(vllm_pool("moved", replicas=0))
    eventually(lambda: cluster.get("service", "moved"))
    cluster.apply(external_pool("moved", URL))
    await_reason(cluster, "mp/moved", "Ready", "External")
    assert not cluster.get("deployments,services", "-l", "saar.dev/pool=moved")["items"]


def test_bad_objects_say_why_and_block_no_other(cluster):
    cluster.kubectl("create", "service", "clusterip", "taken", "--tcp=80")
    cluster.apply(
        decision("a-regex", "good", matches=[{"regex": "(?=look)"}]),
        decision("a-typo", "goood"),
        vllm_pool("a-context", {"securityContext": {"privileged": "maybe"}}),
        vllm_pool("a-toleration", {"placement": {"tolerations": [{"key": "no spaces"}]}}),
        vllm_pool("taken"),
        vllm_pool("good", {"toolCallParser": None}),
        decision("fine", "good"),
    )
    assert "RE2" in await_reason(cluster, "rd/a-regex", "Accepted", "Invalid")["message"]
    hint = "did you mean good?"
    eventually(lambda: hint in condition(cluster, "rd/a-typo", "ResolvedRefs")["message"])
    for name, field in [("a-context", "privileged"), ("a-toleration", "tolerations")]:
        assert field in await_reason(cluster, f"mp/{name}", "Ready", "WorkloadRefused")["message"]
    await_reason(cluster, "mp/taken", "Ready", "NameConflict")
    assert cluster.get("service", "taken")["spec"]["selector"] == {"app": "taken"}

    await_pods(cluster, "good", 1)
    await_reason(cluster, "mp/good", "ToolCalling", "NoToolParser")
    await_reason(cluster, "rd/fine", "ResolvedRefs", "ResolvedRefs")
    await_reason(cluster, "rd/fine", "Programmed", "NoRouters")
    assert "fine" in published(cluster)
    assert "a-regex" not in published(cluster)


def test_only_a_labelled_secret_is_used_and_none_enters_the_config_map(cluster):
    source = {"secretKeyRef": {"name": "provider", "key": "key"}}
    cluster.kubectl("create", "secret", "generic", "provider", "--from-literal=key=sk-private")
    cluster.apply(
        external_pool("hosted", URL, {"apiKey": source}), vllm_pool("gated", {"token": source})
    )
    for name in ("hosted", "gated"):
        refusal = await_reason(cluster, f"mp/{name}", "Ready", "SecretNotFound")
        assert "kubectl label secret provider saar.dev/secret=true" in refusal["message"]
    assert not cluster.get("deployments", "-l", "saar.dev/pool=gated")["items"]
    assert not cluster.get("secret", "saar-pool-keys").get("data")

    cluster.kubectl("label", "secret", "provider", "saar.dev/secret=true")
    await_pods(cluster, "gated", 1)
    eventually(lambda: "hosted" in published(cluster))
    assert cluster.get("secret", "saar-pool-keys")["data"]
    assert "sk-private" not in json.dumps(published(cluster))

    cluster.kubectl("label", "secret", "provider", "saar.dev/secret-")
    eventually(lambda: not cluster.get("secret", "saar-pool-keys").get("data"))
    eventually(lambda: published(cluster)["hosted"]["spec"]["cordoned"])


def test_nothing_is_written_at_rest_or_by_a_restart_and_no_object_waits_for_it(
    control_plane, tmp_path
):
    cluster = control_plane.new_namespace("rest")
    cluster.apply(
        vllm_pool("local"), external_pool("hosted", URL), decision("d", "local", "hosted")
    )

    def versions():
        items = cluster.get("saar,deployments,services,configmaps,secrets")["items"]
        return {(i["kind"], i["metadata"]["name"]): i["metadata"]["resourceVersion"] for i in items}

    def await_rounds(count):
        target = proxy.count("GET", "routingdecisions") + count
        eventually(lambda: proxy.count("GET", "routingdecisions") >= target)

    with api_proxy(cluster, tmp_path) as proxy:
        with operator(proxy.cluster, "--traffic-interval=1") as process:
            set_pod_status(cluster, *await_pods(cluster, "local", 1))
            await_reason(cluster, "mp/local", "Ready", "ReplicasReady")
            await_rounds(2)
            before, writes = versions(), proxy.writes
            await_rounds(3)
            assert proxy.writes == writes
            process.terminate()
            assert process.wait(60) == 0
        with operator(proxy.cluster, "--traffic-interval=1"):
            await_rounds(8)
        assert versions() == before
        assert not [path for _, path in proxy.writes[len(writes) :] if "/events" in path]

    cluster.kubectl("delete", "saar", "--all", "--timeout=60s")
    assert not cluster.get("saar")["items"]


def test_the_operator_outlives_stalled_refused_and_garbled_watches(control_plane, tmp_path):
    cluster = control_plane.new_namespace("stalls")
    cluster.apply(decision("d", "p"))

    def edit(priority):
        cluster.patch("rd", "d", {"spec": {"priority": priority}})

    def await_priority(priority):
        eventually(lambda: published(cluster)["d"]["spec"]["priority"] == priority)

    # With rounds an hour apart, only a watch can bring the news.
    flags = ["--watch-timeout=2", "--traffic-interval=3600"]
    with api_proxy(cluster, tmp_path) as proxy, operator(proxy.cluster, *flags) as process:
        eventually(lambda: proxy.count("GET", "routingdecisions?watch") >= 2)
        proxy.stall_open_watches()
        edit(1)
        await_priority(1)

        for priority, reply in enumerate(BAD_WATCHES.values(), start=2):
            proxy.refused, proxy.replies[WATCHES] = 0, reply
            eventually(lambda: proxy.refused >= 14)
            edit(priority)
            proxy.replies.clear()
            await_priority(priority)
        process.terminate()
        assert process.wait(60) == 0


def test_a_pool_that_cannot_be_applied_says_so_and_holds_up_no_other(control_plane, tmp_path):
    cluster = control_plane.new_namespace("unapplied")
    statuses = {"conflict": 409, "throttled": 429, "timeout": 504}
    pools = [*statuses, "well"]
    cluster.apply(*(vllm_pool(name, replicas=0) for name in pools), decision("d", *pools))
    with api_proxy(cluster, tmp_path) as proxy:
        proxy.replies |= {f"deployments/{name}?": refusal(n) for name, n in statuses.items()}
        proxy.replies["secrets/saar-pool-keys?"] = refusal(504)
        with operator(proxy.cluster, "--traffic-interval=3600"):
            for name, status in statuses.items():
                ready = await_reason(cluster, f"mp/{name}", "Ready", "WorkloadNotApplied")
                assert ready["message"].endswith(HTTPStatus(status).phrase)
            await_reason(cluster, "mp/well", "Ready", "ScaledToZero")
            await_reason(cluster, "rd/d", "ResolvedRefs", "ResolvedRefs")
            eventually(lambda: "d" in published(cluster))

            proxy.replies.clear()
            for name in statuses:
                await_reason(cluster, f"mp/{name}", "Ready", "ScaledToZero")


def test_a_warning_is_in_the_status_until_it_is_mended(cluster):
    cluster.apply(external_pool("priced", URL, price={"input": 8}))
    warning = await_reason(cluster, "mp/priced", "Warning", "DoubtfulSettings")
    assert warning["message"].startswith("spec.price.cachedInput: is 0")
    events = ["events", "--field-selector=involvedObject.name=priced,reason=DoubtfulSettings"]
    assert [e["type"] for e in eventually(lambda: cluster.get(*events)["items"])] == ["Warning"]

    cluster.patch("mp", "priced", {"spec": {"price": {"cachedInput": 1}}})
    eventually(lambda: len(cluster.get("mp/priced")["status"]["conditions"]) == 1)


def test_an_autoscaler_alone_decides_the_replica_count(cluster):
    cluster.apply(vllm_pool("scaled"))
    await_pods(cluster, "scaled", 1)
    path = "/apis/saar.dev/v1alpha1/namespaces/default/modelpools/scaled/scale"
    wanted = {"replicas": 1, "selector": "saar.dev/pool=scaled"}
    eventually(lambda: json.loads(cluster.kubectl("get", "--raw", path))["status"] == wanted)
    cluster.kubectl("autoscale", "mp/scaled", "--min=3", "--max=4")
    await_pods(cluster, "scaled", 3)

    cluster.apply(vllm_pool("scaled", quality=0.9))
    eventually(lambda: condition(cluster, "mp/scaled", "Ready"))
    assert cluster.get("deployment", "scaled")["spec"]["replicas"] == 3


def test_a_scale_down_goes_ahead_when_pods_cannot_be_ranked(cluster):
    cluster.apply(vllm_pool("unranked", {"podAnnotations": {DELETION_COST: "7"}}, replicas=2))
    pod, _ = await_pods(cluster, "unranked", 2)
    cluster.apply(FROZEN_PODS)

    def is_frozen():
        try:
            cluster.kubectl("annotate", "pod", pod, "tried=yes", "--dry-run=server")
        except CommandFailed as refusal:
            return "frozen" in str(refusal)

    eventually(is_frozen)
    cluster.kubectl("scale", "mp/unranked", "--replicas=1")
    await_pods(cluster, "unranked", 1)


def test_a_deleted_pool_stays_cordoned_until_its_pods_are_gone(cluster):
    cluster.apply(vllm_pool("old"))
    (pod,) = await_pods(cluster, "old", 1)
    set_pod_status(cluster, pod)
    cluster.kubectl("delete", "mp/old", "--cascade=foreground")
    await_pods(cluster, "old", 0)
    eventually(lambda: published(cluster)["old"]["spec"]["cordoned"])
    remove_pod(cluster, pod)
    eventually(lambda: "old" not in published(cluster))
    eventually(lambda: not cluster.get("deployments,services", "-l", "saar.dev/pool=old")["items"])
