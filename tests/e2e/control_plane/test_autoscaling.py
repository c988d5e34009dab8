"""The operator, two routers (one with two workers) and Redis, on a real control plane.

The tests play the pods: each leads to a scripted backend on loopback.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from tests.e2e.control_plane.processes import operator, router
from tests.e2e.harness.cluster import eventually
from tests.e2e.harness.objects import (
    await_pods,
    await_reason,
    decision,
    external_pool,
    play_replica,
    remove_pod,
    resource,
    set_pod_status,
    vllm_pool,
)
from tests.support.agent import Agent
from tests.support.engine_metrics import MeteredBackend, vllm_page
from tests.support.metrics import Scrape
from tests.support.redis import RedisServer
from tests.support.replies import Answer
from tests.support.router import route_of

IDLE_SECONDS = 3
TO_ZERO = {"minReplicas": 0, "maxReplicas": 2, "idleSeconds": IDLE_SECONDS}
HELLO = [{"role": "user", "content": "Hi"}]


class Site(ExitStack):
    def __init__(self, cluster, folder):
        super().__init__()
        self.cluster, self._operator = cluster, self.enter_context(ExitStack())
        cluster.apply(external_pool("hosted", self.backend().url))
        self.restart_operator()
        self.redis = self.enter_context(RedisServer(folder))
        flags = ["--redis-url", self.redis.url, "--shutdown-delay=0"]
        self.routers = [
            self.enter_context(router(cluster, folder / f"{n}.log", *flags, f"--workers={n}"))
            for n in (1, 2)
        ]

    def restart_operator(self):
        self._operator.close()
        self._operator.enter_context(operator(self.cluster, "--traffic-interval=1"))

    def backend(self, page=None, prompt=10):
        backend = MeteredBackend(page)
        backend.default = lambda seen: Answer(prompt=prompt, completion=0)
        return self.enter_context(closing(backend))

    def program(self, pool, *fallbacks):
        """A decision for the model `auto-NAME`, once every router has loaded it."""
        name = pool["metadata"]["name"]
        rules = {"models": [f"auto-{name}"], "selector": {"type": "Static"}}
        self.cluster.apply(pool, decision(name, name, *fallbacks, **rules))
        await_reason(self.cluster, f"rd/{name}", "Programmed", "Programmed")
        return f"auto-{name}"

    def replicas(self, pool):
        return self.cluster.get("deployment", pool)["spec"]["replicas"]

    def await_replicas(self, pool, count):
        eventually(lambda: self.replicas(pool) == count)

    def assert_stays_at(self, pool, count, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            assert self.replicas(pool) == count
            time.sleep(0.3)

    def wanted(self, pool):
        """By each router's metric."""
        urls = (SimpleNamespace(url=str(each.http.base_url)) for each in self.routers)
        return [Scrape(each)("pool_wanted_replicas", pool=pool) for each in urls]


@pytest.fixture(scope="module")
def site(control_plane, tmp_path_factory):
    cluster = control_plane.new_namespace("autoscaling")
    with Site(cluster, tmp_path_factory.mktemp("autoscaling")) as site:
        yield site


def test_a_turn_wakes_its_pool_falls_back_and_returns_and_the_pool_sleeps_again(site):
    cluster, (first, second) = site.cluster, site.routers
    model = site.program(vllm_pool("sleepy", autoscaling=TO_ZERO), "hosted")
    await_reason(cluster, "mp/sleepy", "Ready", "Asleep")
    assert "Asleep" in cluster.kubectl("get", "modelpool", "sleepy")

    body = {"model": model, "messages": HELLO}
    assert first.http.post("/v1/decision", json=body).is_success
    first.http.post("/v1/messages/count_tokens", json=body | {"model": "sleepy"})
    site.assert_stays_at("sleepy", 0, 2)
    assert site.wanted("sleepy") == [0, 0]

    agent = Agent(second, model=model)
    assert route_of(agent.say("Hi"))[0] == "hosted"
    await_reason(cluster, "mp/sleepy", "Ready", "Waking")
    await_pods(cluster, "sleepy", 1)
    # The client has gone, and the model loads for longer than the idle time.
    site.assert_stays_at("sleepy", 1, 2 * IDLE_SECONDS)

    pod, _ = play_replica(cluster, "sleepy", site.backend())
    agent.router = first
    eventually(lambda: route_of(agent.say("Go on")) == ("sleepy", "fallback_return"))
    site.await_replicas("sleepy", 0)
    why = await_reason(cluster, "mp/sleepy", "Autoscaled", "Idle")["message"]
    assert why == f"Scaled from 1 to 0: no turn has wanted the pool for {IDLE_SECONDS} s"
    assert cluster.get("mp/sleepy")["metadata"]["generation"] == 1
    remove_pod(cluster, pod)


def test_without_a_fallback_a_turn_waits_as_long_as_the_queue_allows(site):
    model = site.program(vllm_pool("hasty", autoscaling=TO_ZERO, queue={"maxWaitSeconds": 1}))
    refused = Agent(site.routers[0], model=model).say("Hi")
    assert (refused.status_code, refused.json()["error"]["code"]) == (503, "queue_timeout")
    assert "waking" in refused.text
    assert 0 < int(refused.headers["retry-after"]) <= 60
    site.await_replicas("hasty", 1)


def test_a_waiting_turn_whose_decision_is_deleted_lets_the_pool_sleep(site):
    model = site.program(vllm_pool("forsaken", autoscaling=TO_ZERO))
    with ThreadPoolExecutor() as threads:
        turn = threads.submit(Agent(site.routers[0], model=model).say, "Hi")
        site.await_replicas("forsaken", 1)
        site.cluster.kubectl("delete", "rd/forsaken")
        assert turn.result().status_code == 404
    eventually(lambda: site.wanted("forsaken") == [0, 0])


def test_turns_wait_through_the_loading_of_a_replica_that_has_its_address(site):
    cluster, backend = site.cluster, site.backend()
    model = site.program(vllm_pool("patient", autoscaling=TO_ZERO))
    backend.stop()
    with ThreadPoolExecutor() as threads:
        turns = [threads.submit(Agent(site.routers[0], model=model).say, "Hi")]
        site.await_replicas("patient", 1)
        pod, _ = play_replica(cluster, "patient", backend, ready=False)
        metrics = site.routers[0].http
        eventually(lambda: 'saar_replica_healthy{pool="patient"' in metrics.get("/metrics").text)
        turns.append(threads.submit(Agent(site.routers[0], model="patient").say, "Hi"))
        eventually(lambda: 'waiting_turns{pool="patient"} 2' in metrics.get("/metrics").text)
        backend.start()
        set_pod_status(cluster, pod)
        assert [route_of(turn.result())[0] for turn in turns] == ["patient"] * 2


def test_the_count_follows_the_sessions_cache_and_holds_through_faults(site):
    cluster, bounds = site.cluster, {"maxReplicas": 8, "idleSeconds": 600}
    site.program(vllm_pool("busy", autoscaling=bounds))
    play_replica(cluster, "busy", site.backend(vllm_page(10_000), prompt=4400))
    for each in site.routers * 2:
        for session in "abcde":
            assert Agent(each, session=session, model="busy").say("lorem ipsum " * 1466).is_success

    eventually(lambda: site.wanted("busy") == [3, 3])
    site.await_replicas("busy", 3)
    why = await_reason(cluster, "mp/busy", "Autoscaled", "SessionsNeedCache")["message"]
    assert "to 3: 5 live sessions take" in why

    def versions():
        items = cluster.get("mp/busy", "deployment/busy")["items"]
        return [item["metadata"]["resourceVersion"] for item in items]

    await_pods(cluster, "busy", 4)  # With the one that the test plays.
    eventually(lambda: cluster.get("mp/busy")["status"]["traffic"]["requests"] == 20)
    eventually(lambda: cluster.get("mp/busy")["status"]["replicas"] == 4)
    before = versions()
    site.restart_operator()
    site.program(external_pool("sign-of-life", site.backend().url))
    site.assert_stays_at("busy", 3, 2)
    assert versions() == before

    with site.redis.frozen():
        await_reason(cluster, "mp/busy", "Autoscaled", "NoReport")
        cluster.patch("mp", "busy", {"spec": {"autoscaling": {"idleSeconds": 1}}})
        await_reason(cluster, "mp/busy", "Autoscaled", "NoReport")
        site.assert_stays_at("busy", 3, 2)
    site.await_replicas("busy", 1)


def test_the_metric_tells_another_autoscaler_that_an_empty_pool_is_wanted(site):
    model = site.program(vllm_pool("by-keda", replicas=0), "hosted")
    assert site.wanted("by-keda") == [0, 0]
    Agent(site.routers[1], model=model).say("Hi")
    eventually(lambda: site.wanted("by-keda") == [1, 1])
    assert site.replicas("by-keda") == 0


def test_a_turn_for_an_adapter_wakes_its_base_and_waits_for_both(site):
    cluster, backend = site.cluster, site.backend()
    cluster.apply(vllm_pool("base", {"maxAdapters": 1}, autoscaling=TO_ZERO))
    adapter = {"model": "sql", "adapter": {"pool": "base", "source": "org/sql-lora"}}
    model = site.program(resource("ModelPool", "sql", adapter))
    await_reason(cluster, "mp/base", "Ready", "Asleep")
    with ThreadPoolExecutor() as threads:
        turn = threads.submit(Agent(site.routers[0], model=model).say, "Hi")
        site.await_replicas("base", 1)

        def load_when_asked(seen):
            if seen.path.endswith("/load_lora_adapter"):
                backend.models = [{"id": "sql", "parent": "org/base", "root": "org/sql-lora"}]
            return Answer()

        backend.default = load_when_asked
        play_replica(cluster, "base", backend)
        assert route_of(turn.result()) == ("sql", "new_session")
