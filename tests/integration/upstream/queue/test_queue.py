"""Real routers before scripted replicas whose replies wait until a test lets them go."""

import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count

import msgspec
import pytest

from saar_router.memory._ledger.trace import Trace
from saar_router.server._dashboard.explanation import why
from tests.support.agent import Agent
from tests.support.backend import Raw
from tests.support.engine_metrics import MeteredBackend, vllm_page
from tests.support.manifests import decision, pool
from tests.support.metrics import Scrape
from tests.support.redis import RedisServer
from tests.support.replies import Answer
from tests.support.router import Router, eventually, route_of

CAPACITY = 10_000
# About 4,000 tokens: two such sessions fill a replica.
LONG = "lorem ipsum " * 1333
STATIC = {"type": "Static"}


class Site(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self._numbers = folder, count()
        self.threads = ThreadPoolExecutor(16)
        self.callback(self.threads.shutdown, wait=False)

    def replica(self, capacity=CAPACITY):
        backend = MeteredBackend(capacity and vllm_page(capacity))
        backend.default = lambda seen: Answer(prompt=len(seen.raw) // 4)
        return self.enter_context(closing(backend))

    def router(self, manifests, *flags, capacity=None):
        folder = self.folder / str(next(self._numbers))
        flags = ("--shutdown-delay", 0, "--shutdown-timeout", 5, *flags)
        router = self.enter_context(closing(Router(folder, manifests, *flags)))
        if capacity:
            await_gauge(router, "pool_kv_capacity_tokens", capacity)
        return router

    def later(self, call, *arguments, **fields):
        return self.threads.submit(call, *arguments, **fields)


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


def own(*replicas, **spec):
    return [pool("own", *replicas, **spec), decision("all", "own")]


def await_gauge(router, name, value):
    eventually(lambda: Scrape(router)(name, pool="own") == value)


def await_waiting(router, turns):
    await_gauge(router, "pool_waiting_turns", turns)


def fill(router):
    residents = [Agent(router), Agent(router)]
    assert all(agent.say(LONG).is_success for agent in residents)
    return residents


def stall(backend):
    """Streams begin, and end once the returned event is set."""
    go, events = threading.Event(), Answer().events("chat", "m")
    backend.default = lambda seen: Raw([*events[:-1], go, events[-1]])
    return go


def open_stream(router, text, session=""):
    """A socket, so that the test sees each byte and can hang up."""
    messages = [{"role": "user", "content": text}]
    body = json.dumps({"model": "auto", "stream": True, "messages": messages}).encode()
    head = f"POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\nx-session-id: {session}\r\n"
    client = socket.create_connection(("127.0.0.1", int(router.url.rpartition(":")[2])), 30)
    client.sendall(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
    return client


def texts(backend):
    return [seen.body["messages"][-1]["content"] for seen in backend.seen]


def test_the_bounds_hold_through_hang_ups_and_a_resent_turn_keeps_its_place(site):
    replica = site.replica(capacity=None)
    go = stall(replica)
    spec = {"maxConcurrentRequests": 2, "queue": {"maxRequests": 3}}
    router = site.router(own(replica, **spec), "--header-hold", 0.01)
    clients = []
    for number in range(5):
        clients.append(site.enter_context(open_stream(router, str(number), f"s{number}")))
        eventually(lambda: len(replica.seen) + Scrape(router)("pool_waiting_turns") == len(clients))
    for _ in range(5):
        refused = Agent(router, stream=True).say("too many")
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    clients[4].setblocking(False)
    with pytest.raises(BlockingIOError):
        clients[4].recv(1)

    clients[2].close()
    clients[3].close()
    await_waiting(router, 1)
    site.enter_context(open_stream(router, "3 again", "s3"))
    await_waiting(router, 2)
    assert texts(replica) == ["0", "1"]
    clients[0].close()
    eventually(lambda: len(replica.seen) == 3)
    await_waiting(router, 1)
    go.set()
    eventually(lambda: len(replica.seen) == 4)
    assert texts(replica) == ["0", "1", "3 again", "4"]
    assert Scrape(router)("queue_outcomes_total", outcome="left") == 2


def test_no_slot_within_the_limit_is_a_503_and_judges_need_slots_too(site):
    replica, other = site.replica(capacity=None), site.replica(capacity=None)
    go = stall(replica)
    selector = {"type": "Classifier", "judge": {"pool": "own", "timeoutSeconds": 0.1}}
    refs = [{"name": name, "description": name} for name in ("other", "own")]
    manifests = own(replica, maxConcurrentRequests=1, queue={"maxWaitSeconds": 0.2})
    manifests += [pool("other", other), decision("j", *refs, models=["judged"], selector=selector)]
    router = site.router(manifests)
    site.enter_context(open_stream(router, "slow"))
    eventually(lambda: replica.seen)

    late = Agent(router).say("late")
    assert (late.status_code, late.json()["error"]["code"]) == (503, "queue_timeout")
    assert 1 <= int(late.headers["retry-after"]) <= 60
    judged = Agent(router, model="judged").say("hello")
    assert router.trace(judged)["judge_calls"][0]["error"] == "no_slot"
    assert len(replica.seen) == 1
    go.set()


def test_a_newcomer_waits_for_an_added_replica_while_residents_go_through(site):
    first, second = site.replica(), site.replica()
    router = site.router(own(first, queue={}), capacity=CAPACITY)
    residents, newcomer = fill(router), Agent(router)
    waiting = site.later(newcomer.say, LONG)
    await_waiting(router, 1)
    assert router.trace(residents[0].say("more"))["queue"][0]["outcome"] == "warm"
    scrape = Scrape(router)
    assert scrape("pool_resident_sessions") == 2
    assert scrape("pool_kv_demand_tokens") > CAPACITY

    router.reload(own(first, second, queue={}))
    trace = router.trace(waiting.result())
    assert trace["replica"] == second.url
    assert "for room in the KV cache of own" in why(msgspec.convert(trace, Trace))
    assert trace["overhead_ms"] < trace["latency_ms"] - trace["queue"][0]["waited_ms"] + 1
    assert router.trace(newcomer.say("more"))["replica"] == second.url


def test_at_the_limit_a_turn_is_sent_and_lost_metrics_stop_nothing(site):
    replica = site.replica()
    replica.page = vllm_page(CAPACITY, usage=0.99, running=9, waiting=5)
    router = site.router(own(replica, queue={"maxWaitSeconds": 0.2}), capacity=CAPACITY)
    (stop,) = router.trace(Agent(router).say(LONG))["queue"]
    assert (stop["held_for"], stop["outcome"]) == ("kv_room", "wait_limit")
    replica.page = None
    await_gauge(router, "pool_kv_capacity_tokens", None)
    assert router.trace(Agent(router).say(LONG))["queue"][0]["held_for"] is None


def test_only_a_pool_with_a_queue_is_asked_for_metrics(site):
    plain, limited, queued = site.replica(), site.replica(), site.replica()
    others = [pool("plain", plain), pool("limited", limited, maxConcurrentRequests=1)]
    router = site.router([*own(queued, queue={}), *others], capacity=CAPACITY)
    assert router.trace(Agent(router, model="plain").say("hello"))["queue"] == []
    assert (plain.scrapes, limited.scrapes) == (0, 0)


def test_stored_state_waits_for_its_own_replica(site):
    replicas = site.replica(capacity=None), site.replica(capacity=None)
    router = site.router(own(*replicas, maxConcurrentRequests=1))
    agent = Agent(router, "responses")
    first = agent.say("hello")
    (home,) = [replica for replica in replicas if replica.seen]
    go = stall(home)
    site.enter_context(open_stream(router, "slow", agent.session))
    eventually(lambda: len(home.seen) == 2)
    home.default = Answer()
    waiting = site.later(agent.say, "more", previous_response_id=first.json()["id"])
    await_waiting(router, 1)
    go.set()
    trace = router.trace(waiting.result())
    assert (trace["replica"], trace["queue"][0]["outcome"]) == (home.url, "pinned")


def test_a_free_turn_overflows_and_comes_home_and_a_locked_one_waits(site):
    replica, hosted = site.replica(capacity=None), site.replica(capacity=None)
    rules = decision("all", {"name": "own", "overflowAfterSeconds": 0.1}, "hosted", selector=STATIC)
    manifests = [pool("own", replica, maxConcurrentRequests=1), pool("hosted", hosted), rules]
    router = site.router(manifests)
    free, looping = Agent(router), Agent(router)
    replica.will(Answer(calls=["call_1"]))
    looping.say("work")
    go = stall(replica)
    site.enter_context(open_stream(router, "slow"))
    eventually(lambda: len(replica.seen) == 2)
    replica.default = Answer()

    trace = router.trace(free.say("hello"))
    assert (trace["pool"], trace["home"]) == ("hosted", "own")
    assert "own is full" in why(msgspec.convert(trace, Trace))
    locked = site.later(looping.answer_tools)
    await_waiting(router, 1)
    trace = router.trace(free.say("still full"))
    assert (trace["pool"], trace["home"], trace["switched"]) == ("hosted", "own", False)
    go.set()
    assert route_of(locked.result()) == ("own", "tool_loop_lock")
    assert route_of(free.say("and now")) == ("own", "fallback_return")


def test_a_failed_call_frees_its_slot_for_the_retry(site):
    broken, sound = site.replica(), site.replica()
    broken.default = Raw([b"{}"], 500, {})
    router = site.router(own(broken, sound, maxConcurrentRequests=1, queue={}))
    assert all(Agent(router).say("hello").is_success for _ in range(6))


def test_a_turn_waits_for_a_pool_without_replicas(site):
    replica = site.replica()
    router = site.router(own(vllm={}, queue={}))
    waiting = site.later(Agent(router).say, "hello")
    await_waiting(router, 1)
    router.reload(own(replica, queue={}))
    assert router.trace(waiting.result())["queue"][0]["held_for"] == "replica"


@pytest.mark.parametrize("event", ["shutdown", "queue removed", "pool replaced"])
def test_no_waiting_turn_is_lost(site, event):
    replica = site.replica()
    router = site.router(own(replica, queue={}), capacity=CAPACITY)
    fill(router)
    waiting = site.later(Agent(router).say, LONG)
    await_waiting(router, 1)
    if event == "shutdown":
        router.process.send_signal(signal.SIGTERM)
    elif event == "queue removed":
        router.reload(own(replica))
    else:
        router.reload([pool("next", replica), decision("all", "next")])
    assert waiting.result().is_success


def test_routers_share_one_view_and_go_on_without_redis(site):
    replica = site.replica()
    redis = site.enter_context(RedisServer(site.folder))
    manifests, flags = own(replica, queue={}), ("--redis-url", redis.url)
    one = site.router(manifests, *flags, capacity=CAPACITY)
    resident, _ = fill(one)
    two = site.router(manifests, *flags, capacity=CAPACITY)
    await_gauge(two, "pool_resident_sessions", 2)
    with open_stream(two, LONG, "newcomer"):
        await_waiting(two, 1)
        eventually(lambda: Scrape(one)("pool_kv_demand_tokens") > CAPACITY)
        resident.router = two
        assert two.trace(resident.say("more"))["queue"][0]["outcome"] == "warm"
        redis.stop()
        assert resident.say("and more").is_success
        await_waiting(two, 1)
    redis.start()


def test_a_turn_whose_fallback_is_full_too_waits_for_its_own_pool(site):
    replica, hosted = site.replica(capacity=None), site.replica(capacity=None)
    rules = decision("all", {"name": "own", "overflowAfterSeconds": 0}, "hosted", selector=STATIC)
    pools = [pool(n, b, maxConcurrentRequests=1) for n, b in (("own", replica), ("hosted", hosted))]
    router = site.router([*pools, rules])
    go, _ = stall(replica), stall(hosted)
    for backend in (replica, hosted):
        site.enter_context(open_stream(router, backend.url))
        eventually(lambda backend=backend: backend.seen)
    replica.default = Answer()
    turn = site.later(Agent(router).say, "hello")
    await_waiting(router, 1)
    go.set()
    assert route_of(turn.result())[0] == "own"


def test_workers_share_their_residents_through_a_redis_cluster(site, redis_cluster):
    flags = "--redis-url", redis_cluster.url
    manifests = [pool("own", site.replica(), queue={}), decision("all", "own")]
    workers = site.router(manifests, *flags, "--workers", 2, capacity=CAPACITY)
    other = site.router(manifests, *flags, capacity=CAPACITY)
    fill(workers)
    for router in (workers, other):
        await_gauge(router, "pool_resident_sessions", 2)
