"""One installation's life, from helm install to helm uninstall, with real pods.

The tests share that installation and run in the file's order.
"""

import json
import secrets
import shlex
import time
from contextlib import suppress
from dataclasses import replace

import pytest

from tests.e2e.harness.cluster import CommandFailed, eventually
from tests.e2e.harness.installation import ROUTERS, installed
from tests.e2e.harness.objects import adapter_pool, await_reason, decision, external_pool

# The first test's time includes building the images.
pytestmark = pytest.mark.timeout(1500)

TOOLS = [{"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}]
QUESTION = [{"role": "user", "content": "Where is the bug?"}]
DRAIN_TIMEOUT = 300
AS_ON_OPENSHIFT = [
    f"{part}.podSecurityContext.{setting}"
    for part in ("router", "operator", "redis")
    for setting in ("runAsUser=1000680000", "runAsGroup=0", "fsGroup=1000680000")
]
# Every decision needs this: a drain waits for the most patient one that uses the pool.
SOON_IDLE = {"idleTimeoutSeconds": 10}


def pool(saar, name, quality=0.5, replicas=1, **vllm):
    return saar.pool(
        name,
        vllm,
        quality=quality,
        price={"input": quality * 10, "cachedInput": quality, "output": quality * 20},
        replicas=replicas,
        drainTimeoutSeconds=DRAIN_TIMEOUT,
    )


def chat(saar, model="auto", messages=QUESTION, tools=None, **headers):
    body = {"model": model, "messages": messages} | ({"tools": tools} if tools else {})
    reply = saar.call("/v1/chat/completions", body, **headers)
    assert reply.status_code == 200, reply.text
    return reply


def counted_chat(saar, **request):
    """Each router counts in batches, so a turn within 50 ms on another could be counted first."""
    reply = chat(saar, **request)
    trace = f"/v1/router_replay/{reply.headers['x-vsr-replay-id']}"
    eventually(lambda: saar.call(trace).is_success)
    return reply


def respond(saar, demand, **fields):
    """The pod that served, and the response's id."""
    body = {"model": "auto", "input": "Go on.", **fields}
    reply = saar.call("/v1/responses", body, x_saar_demand=demand)
    assert reply.status_code == 200, reply.text
    return reply.json()["served_by"]["pod"], reply.json()["id"]


def status(saar, name):
    return saar.cluster.get(name)["status"]


def scale(saar, name, replicas):
    saar.cluster.kubectl("scale", name, f"--replicas={replicas}")


def scale_pool_up(saar, name, replicas):
    scale(saar, f"modelpool/{name}", replicas)
    eventually(lambda: status(saar, f"deployment/{name}")["readyReplicas"] == replicas)


@pytest.fixture(scope="module")
def saar(real_cluster):
    with installed(real_cluster, *AS_ON_OPENSHIFT, "router.routingLog=true") as saar:
        saar.cluster.apply(
            pool(saar, "small", quality=0.6),
            pool(saar, "large", quality=0.9, gpus=2),
            # PerRequest would switch on every turn that no lock holds.
            decision("agentic", "small", "large", session={"policy": "PerRequest"} | SOON_IDLE),
        )
        saar.wait("Ready", "modelpool/small", "modelpool/large")
        saar.wait("Programmed", "routingdecision/agentic")
        yield saar


def test_helm_test_passes(saar):
    assert "Succeeded" in saar.cluster.helm("test", "saar")


def test_the_service_routes_by_demand_for_callers_with_a_key(saar):
    for demand, name in (("0", "small"), ("1", "large")):
        reply = eventually(lambda demand=demand: chat(saar, x_saar_demand=demand))
        assert reply.headers["x-vsr-selected-model"] == name
        assert reply.json()["served_by"]["pod"] in saar.pods(f"saar.dev/pool={name}")
    assert saar.call("/v1/models", authorization="Bearer wrong").status_code == 401


def test_status_shows_live_traffic(saar):
    def traffic(name):
        return status(saar, name)["traffic"]

    call = counted_chat(saar, tools=TOOLS, x_session_id="status", x_saar_demand="0")
    hard = {"x_session_id": "status", "x_saar_demand": "1"}
    counted_chat(saar, messages=answered(call), tools=TOOLS, **hard)
    counted_chat(saar, **hard)

    eventually(lambda: traffic("routingdecision/agentic")["switches"] == 1)
    eventually(lambda: traffic("routingdecision/agentic")["lockedTurns"] == 1)
    figures = traffic("routingdecision/agentic")
    assert figures["requests"] >= 3
    assert {entry["name"] for entry in figures["pools"]} == {"small", "large"}
    print(saar.cluster.kubectl("get", "modelpools,routingdecisions"))
    eventually(lambda: traffic("modelpool/small")["cacheHitPercent"] == 80)


def answered(reply):
    message = reply.json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "Here."}
    return [*QUESTION, message, result]


def test_pools_take_gpus_and_say_why_they_cannot_start(saar):
    (pod,) = saar.pods("saar.dev/pool=large").values()
    assert pod["spec"]["containers"][0]["resources"]["limits"]["amd.com/gpu"] == "2"

    faults = {
        "greedy": ({"gpus": 64}, "NoFreeGPU"),
        "imageless": (
            {"gpus": 0, "image": "absent:1", "imagePullPolicy": "Never"},
            "ImagePullFailed",
        ),
        "crashing": ({"gpus": 0, "args": ["--crash"]}, "CrashLoop"),
    }
    saar.cluster.apply(*(pool(saar, name, **vllm) for name, (vllm, _) in faults.items()))
    for name, (_, reason) in faults.items():
        await_reason(saar.cluster, f"modelpool/{name}", "Ready", reason)
    saar.cluster.kubectl("delete", "modelpool", *faults)


def test_an_external_pool_gets_its_key_only_from_a_labelled_secret(saar):
    cluster, key = saar.cluster, secrets.token_hex(16)
    flags = [f"--image={saar.images.backend}", "--port=8000", "--expose"]
    cluster.kubectl("run", "hosted", *flags, "--", "org/frontier")
    cluster.kubectl("create", "secret", "generic", "hosted", f"--from-literal=key={key}")
    api_key = {"secretKeyRef": {"name": "hosted", "key": "key"}}
    cluster.apply(external_pool("frontier", "http://hosted:8000/v1", {"apiKey": api_key}))
    saar.wait("Ready", "pod/hosted")

    advice = await_reason(cluster, "modelpool/frontier", "Ready", "SecretNotFound")["message"]
    assert saar.call("/v1/chat/completions", {"model": "frontier", "messages": QUESTION}).is_error

    replace(cluster, namespace="default").kubectl(*shlex.split(advice.partition("kubectl")[2]))
    eventually(lambda: chat(saar, "frontier"))
    served = [json.loads(line) for line in cluster.kubectl("logs", "hosted").splitlines()]
    assert {request["authorization"] for request in served} == {f"Bearer {key}"}
    assert key not in cluster.kubectl("get", "configmaps", "-o", "yaml")
    cluster.kubectl("delete", "modelpool/frontier", "pod/hosted", "service/hosted", "secret/hosted")


def test_a_scale_down_keeps_the_replica_with_the_most_sessions(saar):
    (old,) = saar.pods("saar.dev/pool=small")
    scale_pool_up(saar, "small", 2)

    # Left to itself, Kubernetes would remove the newer pod.
    def pin_a_session_to_the_newer():
        session = secrets.token_hex(4)
        pod = counted_chat(saar, x_session_id=session, x_saar_demand="0").json()["served_by"]["pod"]
        if pod == old:
            counted_chat(saar, x_session_id=session, x_saar_demand="1")
        return pod != old

    eventually(pin_a_session_to_the_newer)
    scale(saar, "modelpool/small", 1)
    eventually(lambda: len(saar.pods("saar.dev/pool=small")) == 1)
    assert old not in saar.pods("saar.dev/pool=small")


def test_scaling_down_and_rolling_the_routers_disturbs_no_session(saar):
    scale_pool_up(saar, "small", 3)
    replicas, routers = set(saar.pods("saar.dev/pool=small")), set(saar.pods(ROUTERS))

    with saar.sessions() as traffic:
        chains = {}
        eventually(lambda: chains.update([respond(saar, "0")]) or chains.keys() == replicas)
        # Longer than the 30 seconds that Kubernetes grants a pod by default.
        with saar.streams_on_every_replica("small", seconds=40) as streams:
            scale(saar, "modelpool/small", 1)
            started = time.monotonic()
            eventually(lambda: status(saar, "modelpool/small")["drainingReplicas"] == 2)
            for pod, response_id in chains.items():
                assert respond(saar, "1", previous_response_id=response_id)[0] == pod
            saar.cluster.kubectl("rollout", "restart", "deployment/saar-router")
            saar.cluster.kubectl("rollout", "status", "deployment/saar-router", "--timeout=3m")
        eventually(lambda: len(saar.pods("saar.dev/pool=small")) == 1, timeout=DRAIN_TIMEOUT)
        assert time.monotonic() - started < DRAIN_TIMEOUT, "the drain ended only at its deadline"
        eventually(lambda: routers.isdisjoint(saar.pods(ROUTERS)))

    traffic.assert_undisturbed()
    assert {stream["pod"] for stream in streams} == replicas
    assert all(stream["finished"] for stream in streams), streams


def test_routers_follow_replicas_while_the_operator_is_down(saar):
    scale(saar, "deployment/saar-operator", 0)
    saar.cluster.kubectl("delete", "pod", "-l", "app.kubernetes.io/component=operator")
    saar.cluster.apply(decision("late", "large", models=["late"], session=SOON_IDLE))

    with saar.sessions() as traffic:
        before = set(saar.pods("saar.dev/pool=large"))
        scale(saar, "deployment/large", 2)
        (added,) = eventually(lambda: set(saar.pods("saar.dev/pool=large")) - before)
        eventually(lambda: added in {turn["owner"]["pod"] for turn in traffic.locked})
        unknown = saar.call("/v1/chat/completions", {"model": "late", "messages": QUESTION})
        assert unknown.status_code == 404

        scale(saar, "deployment/saar-operator", 1)
        saar.wait("Programmed", "routingdecision/late")
        assert chat(saar, "late").headers["x-vsr-selected-decision"] == "late"

        saar.kill("operator")
        saar.cluster.apply(decision("later", "large", models=["later"], session=SOON_IDLE))
        saar.wait("Programmed", "routingdecision/later")
        eventually(lambda: len(saar.pods("saar.dev/pool=large")) == 1)
    traffic.assert_undisturbed()


def test_locks_outlive_redis_and_a_one_replica_pool_updates_without_an_outage(saar):
    call = chat(saar, tools=TOOLS, x_session_id="loop", x_saar_demand="0")
    issuer, response_id = respond(saar, "0")
    replicas = set(saar.pods("saar.dev/pool=large"))

    saar.kill("redis")
    eventually(lambda: saar.pods("app.kubernetes.io/component=redis"))
    saar.wait("Ready", "pod/saar-redis-0")
    scale(saar, "statefulset/saar-redis", 0)
    eventually(lambda: not saar.pods("app.kubernetes.io/component=redis"))
    for _ in range(3):
        chat(saar, x_session_id=secrets.token_hex(4))
    scale(saar, "statefulset/saar-redis", 1)
    saar.cluster.kubectl("rollout", "status", "statefulset/saar-redis", "--timeout=3m")
    eventually(lambda: all(saar.call("/v1/stats").is_success for _ in range(6)))

    with saar.sessions() as traffic:
        update = {
            "rollout": {"maxSurge": 1},
            "args": ["--start-seconds=3"],
            "maxAdapters": 2,
            "podLabels": {"team": "platform"},
            "serviceAccountName": "reader",
            "volumes": [{"name": "notes", "configMap": {"name": "notes"}}],
            "volumeMounts": [{"name": "notes", "mountPath": "/notes"}],
        }
        saar.cluster.kubectl("create", "serviceaccount", "reader")
        saar.cluster.kubectl("create", "configmap", "notes", "--from-literal=text=mounted")
        saar.cluster.patch("modelpool", "large", {"spec": {"vllm": update}})
        # A decision would hide an outage by falling back to the other pool.
        while replicas & set(saar.pods("saar.dev/pool=large")):
            chat(saar, "large")
            time.sleep(0.5)
    traffic.assert_undisturbed()
    ((name, pod),) = saar.pods("team=platform").items()
    assert pod["spec"]["serviceAccountName"] == "reader"
    assert saar.cluster.kubectl("exec", name, "--", "cat", "/notes/text") == "mounted"
    assert '"pool"' in saar.cluster.kubectl("logs", "-l", ROUTERS)

    result = chat(
        saar, messages=answered(call), tools=TOOLS, x_session_id="loop", x_saar_demand="1"
    )
    assert result.headers["x-saar-reason"] == "tool_loop_lock"
    assert result.json()["served_by"]["model"] == "org/small"
    assert respond(saar, "1", previous_response_id=response_id)[0] == issuer


def test_an_adapter_comes_changes_and_goes_without_a_restart_and_outlives_one(saar):
    cluster = saar.cluster
    scale_pool_up(saar, "large", 2)
    pods = set(saar.pods("saar.dev/pool=large"))

    def restarts():
        found = saar.pods("saar.dev/pool=large")
        return {
            name: p["status"]["containerStatuses"][0]["restartCount"] for name, p in found.items()
        }

    def is_served_everywhere(source):
        served = [chat(saar, "sql").json()["served_by"] for _ in range(12)]
        assert "org/large" not in {each["model"] for each in served}
        return {(each["pod"], each["model"]) for each in served} == {(p, source) for p in pods}

    cluster.apply(adapter_pool("sql", "large", "org/v1"), adapter_pool("odd", "small"))
    await_reason(cluster, "modelpool/odd", "Ready", "NoRoomForAdapter")
    assert "2 of 2" in await_reason(cluster, "modelpool/sql", "Ready", "AdapterLoaded")["message"]
    eventually(lambda: is_served_everywhere("org/v1"))

    cluster.apply(adapter_pool("sql", "large", "org/missing"))
    failure = await_reason(cluster, "modelpool/sql", "Ready", "LoadFailed")
    assert "No adapter found for org/missing" in failure["message"]
    eventually(lambda: is_served_everywhere("org/v1"))
    cluster.apply(adapter_pool("sql", "large", "org/v2"))
    await_reason(cluster, "modelpool/sql", "Ready", "AdapterLoaded")
    assert restarts() == dict.fromkeys(pods, 0)

    victim = min(pods)
    with suppress(CommandFailed):  # The shell may die with the container.
        cluster.kubectl("exec", victim, "--", "sh", "-c", "kill 1")
    while not (restarts()[victim] and is_served_everywhere("org/v2")):
        assert chat(saar, "sql").json()["served_by"]["model"] == "org/v2"
    eventually(lambda: status(saar, "modelpool/sql")["readyReplicas"] == 2)

    before = restarts()
    cluster.kubectl("delete", "modelpool", "sql", "odd")
    eventually(lambda: "unload" in cluster.kubectl("logs", victim, "--tail=1"))
    assert restarts() == before


def test_an_eviction_drains_sessions_and_the_budget_keeps_the_last_replica(saar):
    pods = set(saar.pods("saar.dev/pool=large"))
    eventually(lambda: status(saar, "pdb/large")["disruptionsAllowed"] == 1)
    saar.cluster.kubectl("cordon", "--selector=kubernetes.io/hostname")
    try:
        with saar.sessions() as traffic:
            evicted, response_id = respond(saar, "1")
            saar.evict(evicted)
            (other,) = pods - {evicted}
            with pytest.raises(CommandFailed, match="disruption budget"):
                saar.evict(other)
            # A replica that nothing holds stops within four seconds.
            for _ in range(6):
                pod, response_id = respond(saar, "0", previous_response_id=response_id)
                assert pod == evicted
                time.sleep(1)
            assert status(saar, "modelpool/large")["drainingReplicas"] == 1
            assert respond(saar, "1")[0] == other
            eventually(lambda: evicted not in saar.pods("saar.dev/pool=large"))
    finally:
        saar.cluster.kubectl("uncordon", "--selector=kubernetes.io/hostname")
    traffic.assert_undisturbed()
    eventually(lambda: status(saar, "deployment/large")["readyReplicas"] == 2)


def test_uninstalling_leaves_nothing_behind_even_when_the_operator_goes_first(saar):
    cluster = saar.cluster
    saar.stop_client()
    cluster.helm("uninstall", "saar", "--wait")
    cluster.kubectl("delete", "modelpools,routingdecisions", "--all", "--timeout=30s")
    # A kubelet waits two minutes for a starting pod's missing volume, even once the pod is deleted.
    eventually(lambda: not cluster.kubectl("get", "pods", "-o", "name"))
    cluster.kubectl("delete", "--ignore-not-found", "serviceaccount/reader", "configmap/notes")

    kinds = "all,saar,secrets,configmaps,pvc,serviceaccounts,roles,rolebindings,networkpolicies,pdb"
    of_every_namespace = {"configmap/kube-root-ca.crt", "serviceaccount/default"}

    def nothing_is_left():
        assert set(cluster.kubectl("get", kinds, "-o", "name").split()) == of_every_namespace
        return True

    eventually(nothing_is_left)
