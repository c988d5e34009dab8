"""How close to a budget parallel requests end, what limits cost, and what a dead router holds."""

import argparse
import gzip
import json
import math
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from operator import itemgetter
from pathlib import Path

import httpx

from benchmarks.performance.servers import Server
from saar_router.resources.pool import Price
from tests.support.backend import Backend
from tests.support.budgets import Site, slowly
from tests.support.manifests import pool
from tests.support.redis import RedisServer
from tests.support.replies import Answer
from tests.support.router import eventually

CLIENTS, TURNS, MAX_OUTPUT_TOKENS = 40, 100, 32_000
PRICE = {"input": 5, "cachedInput": 0.5, "output": 25}
LIMITS = {"requestsPerMinute": 10**6, "tokensPerMinute": 10**12, "concurrentRequests": 1000}


def workloads(traces):
    """The turns to draw from, as prompt, cached and output tokens."""
    draw = random.Random(0)
    outputs = [min(MAX_OUTPUT_TOKENS, draw.lognormvariate(5.2, 1)) for _ in range(10_000)]
    found = {"equal": [(1000, 0, 300)], "long-tailed": [(1000, 0, round(n)) for n in outputs]}
    if traces:
        with gzip.open(traces) as lines:
            requests = [request for line in lines for request in json.loads(line)["requests"]]
        counts = itemgetter("input_tokens", "prefix_tokens", "output_tokens")
        found["recorded"] = list(map(counts, requests))
    return found


def budget_for(turns):
    price = Price(**PRICE)
    return TURNS * statistics.mean(price.cost(*turn) for turn in turns)


def reply_to(seen):
    """A longer reply takes longer, so the open requests are the dear ones."""
    prompt, cached, output = json.loads(seen.body["user"])
    answer = Answer(prompt=prompt, cached=cached, completion=output)
    return slowly(0.1 + output / 1500, answer=answer)


def run_out(site, name, turns, seed, stop_at=math.inf):
    """What the caller has spent once every client has stopped."""

    def client(number):
        draw, router = random.Random(f"{seed} {number}"), number % 2
        while stop_at == math.inf or site.spent(name, router=router) < stop_at:
            turn = draw.choice(turns)
            agent = site.agent(name, router=router, model="priced", max_tokens=MAX_OUTPUT_TOKENS)
            agent.fields["user"] = json.dumps(turn)
            if "insufficient_quota" in agent.say("the " * turn[0]).text:
                return

    with ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(client, range(CLIENTS)))
    site.recorded(name, router=1)  # A report flushes its router's rows.
    return site.recorded(name)


def overshoot(site, loads, runs):
    print(f"{CLIENTS} clients on two routers, a budget of {TURNS} turns: spend as a share of it")
    site.dear.default = reply_to
    for load, turns in loads.items():
        budget = budget_for(turns)
        # The baseline looks at settled spend before each request, and reserves nothing.
        for method, stop_at in (("reserve", math.inf), ("check", budget)):
            began, shares = time.monotonic(), []
            for run in range(runs):
                shares.append(run_out(site, f"{method}-{load}-{run}", turns, run, stop_at) / budget)
                site.dear.seen.clear()
            print(
                f"  {load} turns, {method}: median {statistics.median(shares):.1%},"
                f" {min(shares):.1%} to {max(shares):.1%},"
                f" {sum(abs(share - 1) <= 0.05 for share in shares)} of {runs} within 5%,"
                f" {(time.monotonic() - began) / runs:.0f} s a run"
            )


def cpu_cost(site, requests=100, rounds=9):
    site.dear.reset()
    router = Server(0, site.routers[0].process.pid, site.redis)

    def seconds():
        return router.cpu_seconds(), router.redis_cpu_seconds()

    costs = {"free": [], "limited": []}
    for _ in range(rounds):
        for name, found in costs.items():
            before = seconds()
            for _ in range(requests):
                site.ask(name, user="ann").raise_for_status()
            found.append([(b - a) / requests for a, b in zip(before, seconds(), strict=True)])
    print("CPU for one request, in ms")
    for name, found in costs.items():
        in_router, in_redis = map(statistics.median, zip(*found, strict=True))
        print(f"  {name}: router {in_router * 1000:.2f}, Redis {in_redis * 1000:.2f}")


def killed_router(site):
    site.dear.reset()
    site.dear.will(slowly(site.gate))
    with ThreadPoolExecutor(1) as threads:
        doomed = threads.submit(site.ask, "single")
        eventually(lambda: site.dear.seen)
        site.routers[0].process.kill()
        killed = time.monotonic()
        eventually(lambda: site.ask("single", router=1).is_success)
        print(f"A killed router's request was freed after {time.monotonic() - killed:.1f} s")
        with suppress(httpx.TransportError):
            doomed.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--traces", type=Path, help="recorded sessions, as token counts in .jsonl.gz"
    )
    parser.add_argument("--only", choices=["overshoot", "cpu", "kill"])
    arguments = parser.parse_args()
    runs, loads = arguments.runs, workloads(arguments.traces)
    callers = {
        f"{method}-{load}-{run}": {"budget": {"amount": amount}}
        for load, turns in loads.items()
        for method, amount in (("reserve", budget_for(turns)), ("check", 10**9))
        for run in range(runs)
    }
    callers |= {
        "free": {},
        "limited": {"budget": {"amount": 10**6, "perUser": 10**6}, "limits": LIMITS},
        "single": {"limits": {"concurrentRequests": 1}},
    }
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(RedisServer(folder))
        backends = [stack.enter_context(closing(Backend())) for _ in range(2)]
        site = stack.enter_context(closing(Site(folder, *backends, callers, redis)))
        site.more_manifests = [pool("priced", site.dear, price=PRICE)]
        site.start(), site.start()
        parts = {
            "overshoot": partial(overshoot, loads=loads, runs=runs),
            "cpu": cpu_cost,
            "kill": killed_router,
        }
        for name, part in parts.items():
            if arguments.only in (None, name):
                part(site)


if __name__ == "__main__":
    main()
