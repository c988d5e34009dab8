"""One run: replicas and users in this process, and a real router between them."""

import asyncio
import os
import resource
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import uvloop

from benchmarks.fleet import routers
from benchmarks.fleet.cases import ARRIVAL_SECONDS, CASES, REPLICAS, VARIATIONS, WARM_UP_SECONDS
from benchmarks.fleet.measures import Call, summarise
from benchmarks.fleet.replica import Replica
from benchmarks.fleet.scale import Clock
from benchmarks.fleet.users import Users
from benchmarks.fleet.workload import Workload, read_traces


@dataclass(frozen=True)
class Run:
    """All that tells one result from another."""

    case: str
    variation: str
    router: str
    """A name in `ROUTERS`, or the path of a `saar` program."""
    seed: int
    traces: str
    """The file's name."""
    tuning: bool
    sub_agents: bool
    speed: float = field(compare=False)
    """A slower run replaces one that lagged."""
    max_wait: float | None
    """In place of the case's."""


def measure(run: Run, traces: Path, logs: Path | None) -> dict[str, Any]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    workload = Workload(read_traces(traces, tuning=run.tuning), run.seed, sub_agents=run.sub_agents)
    before, started = os.times(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        name = f"{run.case}-{run.variation}-{Path(run.router).name}-{run.seed}-"
        folder = Path(tempfile.mkdtemp(prefix=name, dir=logs or scratch))
        figures = uvloop.run(_simulate(run, workload, folder))
    used = [after - earlier for after, earlier in zip(os.times(), before, strict=True)]
    return figures | {
        "simulator_cpu_seconds": used[0] + used[1],
        "router_cpu_seconds": used[2] + used[3],
        "wall_seconds": time.monotonic() - started,
    }


async def _simulate(run: Run, workload: Workload, folder: Path) -> dict[str, Any]:
    case, hardware, clock = CASES[run.case], VARIATIONS[run.variation], Clock(run.speed)
    if run.max_wait is not None:
        case = replace(case, max_wait=run.max_wait)
    count = case.users(hardware, workload.mean_prompt)
    start = routers.ROUTERS.get(run.router) or partial(routers.saar, program=Path(run.router))
    calls: list[Call] = []
    replicas = [Replica(hardware, clock, calls) for _ in range(REPLICAS)]
    async with AsyncExitStack() as stack:
        urls = [await stack.enter_async_context(replica.serving()) for replica in replicas]
        # In threads, because the replicas must answer a router that starts or stops.
        site = routers.Site(ExitStack(), folder, urls, case, hardware, run.speed)
        stack.push_async_callback(asyncio.to_thread, site.stack.close)
        router = await asyncio.to_thread(start, site)
        # Idle connections are dropped before a router would close them under a request.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
        http = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        users = Users(await stack.enter_async_context(http), router.urls, clock, calls)
        clock.start()
        async with asyncio.TaskGroup() as group:
            work = [
                users.work(user, workload.sessions(user), ARRIVAL_SECONDS * user / count)
                for user in range(count)
            ]
            tasks = list(map(group.create_task, work))
            await clock.sleep(WARM_UP_SECONDS)
            if case.first_replicas < REPLICAS:
                await asyncio.to_thread(router.add_late_replicas)
            await clock.sleep(case.seconds - clock.now())
            for task in tasks:
                task.cancel()
    errors = Counter(error for call in calls for error in call.errors)
    figures = summarise(calls, count, WARM_UP_SECONDS, case.seconds)
    return figures | {
        "users": count,
        "turns_by_replica": [replica.engine.counters.finished for replica in replicas],
        "commonest_errors": dict(errors.most_common(3)),
    }
