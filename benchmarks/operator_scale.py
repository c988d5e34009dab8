"""How soon a change is live on every router, among many pools and decisions.

A real control plane, the operator, two routers and Redis share this machine. Requests go to
every decision throughout, so the operator is busy writing traffic figures.
"""

import argparse
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks._process_memory import memory_bytes
from tests.e2e.control_plane.processes import operator, router
from tests.e2e.harness.cluster import eventually
from tests.e2e.harness.control_plane import with_fake_node
from tests.e2e.harness.objects import condition, decision, external_pool, vllm_pool
from tests.support.agent import Agent
from tests.support.backend import Backend
from tests.support.redis import RedisServer

REQUESTS_PER_SECOND = 20


def manifests(pools, decisions, url):
    """One pool answers. The pods of the others are scheduled, and never start."""
    yield external_pool("answering", url)
    yield from (vllm_pool(f"pool-{number}") for number in range(1, pools))
    for number in range(decisions):
        yield decision(
            f"decision-{number}",
            f"pool-{1 + number % (pools - 1)}",
            "answering",
            models=[f"model-{number}"],
            matches=[{"keywords": ["hello", f"topic {number}"]}, {"regex": f"ticket-{number}\\b"}],
        )


def keep_asking(routers, decisions, stop):
    """Whether each request was served."""
    served = []
    for number, each in zip(cycle(range(decisions)), cycle(routers)):
        if stop.wait(1 / REQUESTS_PER_SECOND):
            break
        served.append(Agent(each, model=f"model-{number}").say("hello").is_success)
    return served


def time_change(cluster, routers, number, new_model):
    """Seconds from starting kubectl until all routers serve the name, and until status says so."""
    name, began = f"decision-{number}", time.monotonic()
    cluster.patch("rd", name, {"spec": {"models": [f"model-{number}", new_model]}})
    for each in routers:
        agent = Agent(each, model=new_model)
        eventually(lambda agent=agent: agent.say("hello").is_success, interval=0.05)
    live = time.monotonic() - began
    eventually(lambda: condition(cluster, f"rd/{name}", "Programmed")["status"] == "True")
    return live, time.monotonic() - began


def measure(options, folder, stack):
    cluster = stack.enter_context(with_fake_node(folder))
    backend = stack.enter_context(closing(Backend()))
    redis = stack.enter_context(RedisServer(folder))
    process = stack.enter_context(operator(cluster))
    routers = [
        stack.enter_context(router(cluster, folder / f"{name}.log", "--redis-url", redis.url))
        for name in ("first", "second")
    ]

    def programmed():
        rows = cluster.kubectl("get", "routingdecisions", "--no-headers").splitlines()
        return sum(row.split()[2:4] == ["True", "True"] for row in rows)

    began = time.monotonic()
    cluster.apply(*manifests(options.pools, options.decisions, backend.url))
    applied = time.monotonic() - began
    eventually(lambda: programmed() == options.decisions, timeout=600, interval=2)
    print(f"Applied in {applied:.0f} s; all Programmed after {time.monotonic() - began:.0f} s")

    stop, draw, times = threading.Event(), random.Random(1), []
    asking = stack.enter_context(ThreadPoolExecutor()).submit(
        keep_asking, routers, options.decisions, stop
    )
    stack.callback(stop.set)
    for change in range(options.changes):
        time.sleep(draw.uniform(0, 3))
        times.append(time_change(cluster, routers, draw.randrange(options.decisions), f"v{change}"))
    stop.set()

    for label, seconds in zip(("Live", "Programmed"), zip(*times, strict=True), strict=True):
        print(f"{label}: median {statistics.median(seconds):.1f} s, slowest {max(seconds):.1f} s")
    print(f"Requests meanwhile: {len(asking.result())}, failed: {asking.result().count(False)}")
    peak = memory_bytes(process.pid, "VmHWM")
    print(f"The operator's peak memory: {peak / 2**20:.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=int, default=100)
    parser.add_argument("--decisions", type=int, default=500)
    parser.add_argument("--changes", type=int, default=30)
    with TemporaryDirectory() as folder, ExitStack() as stack:
        measure(parser.parse_args(), Path(folder), stack)


if __name__ == "__main__":
    main()
