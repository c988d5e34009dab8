"""The operator, two routers with API keys, and Redis, on a real control plane.

The tests play the pods: each leads to a scripted backend on loopback.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from saar_router.cluster._contract import names
from saar_router.policy._signals.calibration import DemandModel, features_of
from tests.e2e.control_plane.processes import operator, router
from tests.e2e.harness.cluster import eventually
from tests.e2e.harness.objects import (
    adapter_pool,
    await_reason,
    decision,
    external_pool,
    play_replica,
    remove_pod,
    set_pod_status,
    vllm_pool,
)
from tests.support.agent import Agent
from tests.support.backend import Backend, Raw, failure
from tests.support.engine_metrics import MeteredBackend, vllm_page
from tests.support.lora import LoraBackend
from tests.support.redis import RedisServer
from tests.support.replies import Answer
from tests.support.router import route_of

TOOLS = [{"type": "function", "function": {"name": "lookup", "parameters": {"type": "object"}}}]


@pytest.fixture(scope="module")
def cluster(control_plane):
    return control_plane.new_namespace("routers")


@pytest.fixture(scope="module")
def backend():
    backend = Backend()
    backend.default = lambda seen: Answer(prompt=1000, cached=500, completion=0)
    yield backend
    backend.close()


@pytest.fixture(scope="module")
def routers(cluster, backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("routers")
    (folder / "keys").write_text("agents:key-of-the-agents\n")
    cluster.apply(
        external_pool("weak", backend.url, quality=0.5, price={"input": 1000}),
        external_pool("strong", backend.url, quality=0.9, price={"input": 4000}),
    )
    with ExitStack() as stack:
        stack.enter_context(operator(cluster, "--traffic-interval=1"))
        redis = stack.enter_context(RedisServer(folder))
        flags = ["--redis-url", redis.url, "--api-keys-file", folder / "keys"]
        headers = {"authorization": "Bearer key-of-the-agents"}
        yield [
            stack.enter_context(router(cluster, folder / f"{name}.log", *flags, headers=headers))
            for name in ("first", "second")
        ]


def program(cluster, name, *pools, **spec):
    """A decision for the model of the same name, once every router has loaded it."""
    cluster.apply(decision(name, *pools, models=[name], **spec))
    await_reason(cluster, f"rd/{name}", "Programmed", "Programmed")


def has_drained(router, uid):
    answer = router.http.get(f"{names.DRAIN_PATH}/{uid}", headers={"authorization": ""})
    return answer.json()["drained"]


def test_a_change_goes_live_on_every_router_and_drops_no_request(cluster, routers):
    program(cluster, "live", "weak")
    changed = threading.Event()

    def keep_asking(router):
        statuses = set()
        while not statuses or not changed.wait(0.05):
            statuses.add(Agent(router, model="live").say("Hi").status_code)
        return statuses

    with ThreadPoolExecutor() as threads:
        asking = [threads.submit(keep_asking, each) for each in routers]
        try:
            program(cluster, "live", "strong")
        finally:
            changed.set()
    assert [statuses.result() for statuses in asking] == [{200}, {200}]
    assert [route_of(Agent(each, model="live").say("Hi"))[0] for each in routers] == ["strong"] * 2


def test_status_adds_up_both_routers_and_compares_a_shadow_policy(cluster, routers):
    rules = {"policy": "Sticky", "shadowPolicy": "PerRequest"}
    program(cluster, "shadowed", "weak", "strong", session=rules)
    agent = Agent(routers[0], model="shadowed")
    agent.say("Hi", demand=0)
    agent.router = routers[1]
    agent.say("Prove it", demand=1)

    def traffic():
        return cluster.get("rd/shadowed")["status"]["traffic"]

    eventually(lambda: (traffic()["requests"], traffic()["activeSessions"]) == (2, 1))
    assert traffic()["share"] == "weak 100%"
    assert traffic()["savingPercent"] == 50  # the baseline's second prompt is all cached
    assert traffic()["shortPercent"] == 50
    assert traffic()["shadow"] == {
        "policy": "PerRequest",
        "turns": 2,
        "differentTurns": 1,
        "served": {"switches": 0, "cost": 1, "meanShortfall": 0.2},
        "estimated": {"switches": 1, "cost": 4.5, "meanShortfall": 0},
    }
    assert "weak 100%" in cluster.kubectl("get", "routingdecisions")

    routers[0].http.post("/v1/feedback", json={"session_id": agent.session, "success": True})
    eventually(lambda: traffic().get("outcomes", {}).get("costPerSuccess") == 1)
    assert "100% (21% to 100%)" in cluster.kubectl("get", "routingdecisions", "-o", "wide")

    cluster.patch("rd", "shadowed", {"spec": {"session": {"shadowPolicy": None}}})
    eventually(lambda: "shadow" not in traffic())


def test_a_secret_header_reaches_the_pool_and_its_refusal_reaches_the_status(
    cluster, routers, new_backend
):
    gateway = new_backend()
    gateway.will(failure(402))
    cluster.kubectl("create", "secret", "generic", "gateway", "--from-literal=token=Basic abc")
    cluster.kubectl("label", "secret", "gateway", "saar.dev/secret=true")
    headers = {"x-gateway": {"secretKeyRef": {"name": "gateway", "key": "token"}}}
    cluster.apply(external_pool("paid", gateway.url, {"provider": "Anthropic", "headers": headers}))
    await_reason(cluster, "mp/paid", "Ready", "External")

    assert Agent(routers[0], model="paid").say("Hi").status_code == 429
    await_reason(cluster, "mp/paid", "Ready", "QuotaExhausted")
    assert Agent(routers[0], model="paid").say("Hi").status_code == 200
    await_reason(cluster, "mp/paid", "Ready", "External")
    assert {(seen.api, seen.headers["x-gateway"]) for seen in gateway.seen} == {
        ("messages", "Basic abc")
    }
    cluster.kubectl("delete", "mp/paid")


def test_a_pools_status_shows_its_queue(cluster, routers):
    with closing(MeteredBackend(vllm_page(10_000))) as replica:
        replica.default = lambda seen: Answer(prompt=4000, completion=0)
        cluster.apply(external_pool("queued", replica.url, queue={"maxWaitSeconds": 200}))
        program(cluster, "queueing", "queued")
        Agent(routers[0], model="queueing").say("lorem ipsum " * 1333)
        expected = {"waitingTurns": 0, "residentSessions": 1, "kvDemandPercent": 40}.items()
        eventually(
            lambda: expected <= cluster.get("mp/queued")["status"].get("traffic", {}).items()
        )


def test_the_report_takes_the_cluster_token_and_no_api_key(routers):
    assert routers[0].http.get(names.REPORT_PATH).status_code == 401


def test_a_calibration_file_in_a_config_map_steers_the_routers(cluster, routers, tmp_path):
    def publish(content):
        (tmp_path / "model").write_bytes(content)
        create = ["create", "configmap", "demand", f"--from-file={tmp_path / 'model'}"]
        cluster.apply(cluster.kubectl(*create, "--dry-run=client", "-o", "yaml"))

    def finding_hard(word):
        return DemandModel(
            term_weights=dict.fromkeys(features_of(word).terms, 2),
            term_unit=1,
            shape_weights=(0, 0, 0, 0),
            offset=0,
            quantiles=[0.5, 1],
        ).to_bytes()

    def pools_for(text):
        return {route_of(Agent(each, model="learned").say(text))[0] for each in routers}

    calibration = {"configMapKeyRef": {"name": "demand", "key": "model"}}
    program(cluster, "learned", "weak", "strong", selector={"calibration": calibration})
    await_reason(cluster, "rd/learned", "ResolvedRefs", "InvalidCalibration")
    assert pools_for("apples") == {"weak"}

    publish(finding_hard("apples"))
    await_reason(cluster, "rd/learned", "ResolvedRefs", "ResolvedRefs")
    eventually(lambda: pools_for("apples") == {"strong"})
    publish(finding_hard("pears"))
    eventually(lambda: (pools_for("apples"), pools_for("pears")) == ({"weak"}, {"strong"}))

    publish(b"{}")
    refusal = await_reason(cluster, "rd/learned", "ResolvedRefs", "InvalidCalibration")
    assert "not a file from `saar calibrate`" in refusal["message"]


def test_a_pool_without_replicas_or_a_tool_parser_is_skipped(cluster, routers, backend):
    cluster.apply(vllm_pool("plain", {"toolCallParser": None}, replicas=0))
    program(cluster, "skipping", "plain", "weak", selector={"type": "Static"})

    def pool_for(**fields):
        return route_of(Agent(routers[0], model="skipping", **fields).say("Hi"))[0]

    assert pool_for() == "weak"
    for each in routers:
        refused = Agent(each, model="plain").say("Hi")
        assert refused.status_code == 503
        assert "retry-after" in refused.headers

    play_replica(cluster, "plain", backend)
    eventually(lambda: pool_for() == "plain")
    assert pool_for(tools=TOOLS) == "weak"


def test_a_restarted_container_is_another_replica(cluster, routers, backend):
    cluster.apply(vllm_pool("storing", {"responsesStore": True}, replicas=0))
    pod, _ = play_replica(cluster, "storing", backend)
    agent = Agent(routers[0], "responses", model="storing")
    first = eventually(lambda: agent.say("Hi").json()["id"])
    assert agent.say("More", previous_response_id=first).is_success

    set_pod_status(cluster, pod, restartCount=1)
    eventually(lambda: agent.say("More", previous_response_id=first).is_client_error)
    assert agent.say("Afresh").is_success


def test_a_chain_holds_its_replica_until_idle_whatever_else_its_session_does(
    cluster, routers, new_backend
):
    router = routers[0]
    cluster.apply(vllm_pool("chained", {"responsesStore": True}, replicas=0))
    pod, uid = play_replica(cluster, "chained", new_backend())
    program(cluster, "chains", "chained", "weak", selector={"type": "Static"})
    eventually(lambda: Agent(router, model="chained").say("Hi").is_success)
    agent = Agent(router, "responses", model="chains")
    branch = agent.branch()
    link = agent.say("Hi").json()["id"]

    cluster.kubectl("delete", "pod", pod, "--wait=false")
    eventually(lambda: route_of(Agent(router, model="chains").say("Hi"))[0] == "weak")
    held = agent.say("More", previous_response_id=link)
    assert route_of(held) == ("chained", "provider_state_lock")
    assert route_of(branch.say("Something else"))[0] == "weak"
    assert not has_drained(router, uid)

    program(cluster, "chains", "chained", "weak", session={"idleTimeoutSeconds": 1})
    eventually(lambda: has_drained(router, uid))
    remove_pod(cluster, pod)


def test_a_missing_key_is_not_sent_and_lifts_no_lock(cluster, routers, new_backend):
    provider, router = new_backend(), routers[0]
    cluster.kubectl("create", "secret", "generic", "provider", "--from-literal=key=sk-1")
    cluster.kubectl("label", "secret", "provider", "saar.dev/secret=true")
    source = {"secretKeyRef": {"name": "provider", "key": "key"}}
    cluster.apply(external_pool("keyed", provider.url, {"apiKey": source}))
    program(cluster, "paying", "keyed", "weak", selector={"type": "Static"})

    def await_new_sessions_on(pool):
        eventually(lambda: route_of(Agent(router, model="paying").say("Hi"))[0] == pool)

    await_new_sessions_on("keyed")
    agent = Agent(router, model="paying", tools=TOOLS)
    provider.will(Answer(calls=["call_1"]))
    agent.say("Look it up")

    cluster.kubectl("label", "secret", "provider", "saar.dev/secret-")
    await_new_sessions_on("weak")
    assert route_of(agent.branch().answer_tools()) == ("keyed", "tool_loop_lock")
    assert "authorization" not in provider.seen[-1].headers

    cluster.kubectl("label", "secret", "provider", "saar.dev/secret=true")
    await_new_sessions_on("keyed")
    assert provider.seen[-1].headers["authorization"] == "Bearer sk-1"


def test_the_last_replica_drains_its_stream_and_each_tool_loop(cluster, routers, new_backend):
    leaving, first, second = new_backend(), *routers
    cluster.apply(vllm_pool("leaving", replicas=0))
    pod, uid = play_replica(cluster, "leaving", leaving)
    program(cluster, "draining", "leaving", "weak", selector={"type": "Static"})
    for each in routers:
        eventually(lambda each=each: Agent(each, model="leaving").say("Hi").is_success)

    looping = Agent(first, model="draining", tools=TOOLS)
    branch = looping.branch()
    leaving.will(Answer(calls=["call_1"]), Answer(calls=["call_2"]))
    looping.say("Look it up")
    branch.say("Look that up too")
    go_on = threading.Event()
    head, *rest = Answer().events("chat", "org/leaving")
    leaving.will(Raw([head, rest[0], go_on, *rest[1:]]))
    streaming = Agent(second, model="draining", stream=True)
    request = streaming.request([{"role": "user", "content": "Write"}])
    stream = second.http.send(request, stream=True)

    cluster.kubectl("delete", "pod", pod, "--wait=false")
    for each in routers:
        eventually(lambda each=each: route_of(Agent(each, model="draining").say("Hi"))[0] == "weak")
    assert not has_drained(first, uid)

    assert route_of(looping.answer_tools()) == ("leaving", "tool_loop_lock")
    assert not has_drained(first, uid)
    assert route_of(branch.answer_tools()) == ("leaving", "tool_loop_lock")
    eventually(lambda: has_drained(first, uid))

    assert not has_drained(second, uid)
    go_on.set()
    assert stream.read().endswith(b"[DONE]\n\n")
    eventually(lambda: has_drained(second, uid))
    remove_pod(cluster, pod)


def test_an_open_tool_loop_holds_only_the_last_replica(cluster, routers, new_backend):
    old, new = new_backend(), new_backend()
    cluster.apply(vllm_pool("rolling", replicas=0))
    pod, uid = play_replica(cluster, "rolling", old)
    agent = Agent(routers[0], model="rolling", tools=TOOLS)
    old.will(Answer(calls=["call_1"]))
    eventually(lambda: agent.say("Look it up").is_success)

    cluster.kubectl("delete", "pod", pod, "--wait=false")
    eventually(lambda: Agent(routers[0], model="rolling").say("Hi").status_code == 503)
    assert not has_drained(routers[0], uid)

    play_replica(cluster, "rolling", new)
    eventually(lambda: has_drained(routers[0], uid))
    assert agent.answer_tools().is_success
    assert len(new.seen) == 1


def test_an_adapters_tool_loop_holds_the_last_replica_that_has_the_adapter(cluster, routers):
    base = vllm_pool("carrier", {"maxAdapters": 1}, replicas=0)
    with closing(LoraBackend()) as old, closing(LoraBackend()) as new:
        new.loads_may_end.clear()
        cluster.apply(base, adapter_pool("tuned", "carrier"))
        pod, uid = play_replica(cluster, "carrier", old)
        await_reason(cluster, "mp/tuned", "Ready", "AdapterLoaded")
        play_replica(cluster, "carrier", new)
        assert "1 of 2" in await_reason(cluster, "mp/tuned", "Ready", "Loading")["message"]
        program(cluster, "tuning", "tuned", "weak", selector={"type": "Static"})
        router = routers[0]
        serve, call = old.default, Answer(calls=["call_of_the_adapter_1"])
        old.default = lambda seen: call if seen.api else serve(seen)
        looping = Agent(router, model="tuning", tools=TOOLS)
        assert route_of(looping.say("Look it up"))[0] == "tuned"

        cluster.kubectl("delete", "pod", pod, "--wait=false")
        eventually(lambda: route_of(Agent(router, model="tuning").say("Hi"))[0] == "weak")
        assert not has_drained(router, uid)
        new.loads_may_end.set()
        eventually(lambda: has_drained(router, uid))
        assert route_of(looping.answer_tools()) == ("tuned", "tool_loop_lock")
        assert len(new.turns("tuned")) == 1
