"""How fast spend is reported and recorded, and what a killed router loses."""

import argparse
import asyncio
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import httpx
from sqlalchemy import create_engine

from saar_router._database.url import parse_database_url
from saar_router._spend.contract import Amounts, Key
from saar_router._spend.in_database import add_rows
from saar_router._spend.spend import Spend
from saar_router.memory._ledger.trace import Trace
from tests.support.backend import Backend
from tests.support.database import execute, opened
from tests.support.manifests import decision, pool
from tests.support.postgres import PostgresServer
from tests.support.router import Router, eventually

FIRST_DAY, DAYS, USERS, CALLERS = date(2025, 1, 1), 365, 1000, 20
POOLS, DECISIONS = ("qwen3-coder", "qwen3-32b", "frontier"), ("coding", "general")
REPORTS = [
    ("ops", "caller"),
    ("ops", "user"),
    ("ops", "day,pool"),
    ("ops", "user,day"),
    ("ops", "caller,user,pool,decision,day"),
    ("team-0", "user"),
]
REQUEST = {"model": "auto", "messages": [{"role": "user", "content": "hi"}]}


def names_of(user):
    return f"team-{user % CALLERS}", f"user-{user}@example.com"


async def fill_a_year(url):
    """Every user calls every pool under every decision on every day."""
    draw = random.Random(0)
    rows = {
        Key(str(FIRST_DAY), *names_of(user), pool_name, decision_name): Amounts(
            draw.randrange(200), *(draw.randrange(10**9) for _ in range(5))
        )
        for user in range(USERS)
        for pool_name in POOLS
        for decision_name in DECISIONS
    }
    async with opened(url) as database:
        await database.write(partial(add_rows, rows=rows))
        names = "caller, user_name, pool, decision, calls, cost_billionths, prompt_tokens"
        names += ", cached_tokens, cache_creation_tokens, completion_tokens, 0, 0"
        for number in range(1, DAYS):
            day = FIRST_DAY + timedelta(number)
            copy = f"SELECT '{day}', {names} FROM saar_spend WHERE day = '{FIRST_DAY}'"
            await execute(database, f"INSERT INTO saar_spend {copy}")
    if url.startswith("postgresql"):
        # Over a year, autovacuum would have done this.
        engine = create_engine(parse_database_url(url), isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
        engine.dispose()


def cpu_seconds(router, postgres):
    """With that of children that have ended, such as the workers of a parallel query."""
    ticks = 0
    for pid in (router.process.pid, *postgres.pids()):
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def reports(url, postgres, start_router, runs):
    asyncio.run(fill_a_year(url))
    with closing(start_router(url)) as router:
        for caller, by in REPORTS:
            params = {"by": by, "from": "2025-07", "to": "2025-07"}
            headers, seconds = {"x-api-key": f"sk-{caller}"}, []
            before = cpu_seconds(router, postgres)
            for _ in range(runs):
                response = router.http.get("/v1/spend", params=params, headers=headers)
                seconds.append(response.raise_for_status().elapsed.total_seconds())
            cpu = (cpu_seconds(router, postgres) - before) / runs
            print(
                f"  {caller} by {by}: {len(response.json()['data']):,} rows, median "
                f"{statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s, CPU {cpu:.2f} s"
            )


async def recording(url):
    """The router's CPU time, its threads included. A batch of one is a transaction a turn."""
    async with opened(url) as database:
        for name, spend, batches, turns_a_batch in [
            ("in the process", Spend(None, None, lambda: None), 200, 100),
            ("a transaction a turn", Spend(database, None, lambda: None), 500, 1),
            ("batches of 100 turns", Spend(database, None, lambda: None), 200, 100),
        ]:
            await spend.by_user("", date.max)
            draw, cpu = random.Random(0), 0.0
            for _ in range(batches):
                traces = [trace_of(draw.randrange(USERS)) for _ in range(turns_a_batch)]
                began = time.process_time()
                for trace in traces:
                    spend.record(trace)
                await spend._store.flush()
                cpu += time.process_time() - began
            print(f"  {name}: {cpu / batches / turns_a_batch * 1e6:.0f} us a turn")


def trace_of(user):
    caller, name = names_of(user)
    return Trace(id="0", time="2026-01-01", caller=caller, user=name, pool="only", cost=0.01)


def play_until_gone(router, user, answered):
    headers = {"x-api-key": "sk-ops", "x-saar-user": user}
    with suppress(httpx.TransportError):
        while True:
            router.http.post(
                "/v1/chat/completions", json=REQUEST, headers=headers
            ).raise_for_status()
            answered.append(time.monotonic())


def kills(url, start_router, runs):
    """The turns that are missing are the last ones, so their number gives the time that is lost."""
    draw, losses = random.Random(0), []
    with closing(start_router(url)) as witness:

        def calls_of(user):
            params, headers = {"by": "user", "from": "2026-01"}, {"x-api-key": "sk-ops"}
            rows = witness.http.get("/v1/spend", params=params, headers=headers).json()["data"]
            return sum(row["calls"] for row in rows if row["user"] == user)

        for run in range(runs + 1):
            user, answered = f"run-{run}", []
            with closing(start_router(url)) as router, ThreadPoolExecutor(4) as clients:
                for _ in range(4):
                    clients.submit(play_until_gone, router, user, answered)
                eventually(partial(calls_of, user))
                time.sleep(1 + draw.random())
                ended = time.monotonic()
                router.process.kill() if run else router.process.terminate()
                router.process.wait()
            # A commit that was on its way may still arrive.
            time.sleep(0.5)
            missing = sorted(answered)[calls_of(user) :]
            if run:
                losses.append((max(0, ended - missing[0]) if missing else 0, len(missing)))
            else:
                print(f"  SIGTERM: {len(missing)} of {len(answered):,} answered turns are missing")
    seconds, turns = zip(*losses, strict=True)
    print(
        f"  {runs} SIGKILLs: lost a median of {statistics.median(seconds):.2f} s "
        f"({statistics.median(turns):.0f} turns), at most {max(seconds):.2f} s ({max(turns)} turns)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["reports", "recording", "kills"])
    parser.add_argument("--runs", type=int, default=10)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(PostgresServer())
        backend = stack.enter_context(closing(Backend()))
        manifests = [pool("only", backend, price={"input": 1}), decision("all", "only")]
        (folder / "keys").write_text("ops:sk-ops:admin\nteam-0:sk-team-0\n")

        def start_router(url):
            flags = ("--database-url", url, "--api-keys-file", folder / "keys")
            return Router(Path(tempfile.mkdtemp(dir=folder)), manifests, *flags)

        parts = {
            "reports": lambda url: reports(url, postgres, start_router, options.runs),
            "recording": lambda url: asyncio.run(recording(url)),
            "kills": lambda url: kills(url, start_router, options.runs),
        }
        for name, measure in parts.items():
            if options.only in (None, name):
                for url in (f"sqlite:///{folder}/{name}.db", postgres.new_database()):
                    print(f"{name}, {url.partition(':')[0]}", flush=True)
                    measure(url)


if __name__ == "__main__":
    main()
