"""Every store of spend gives the same answers."""

from contextlib import AsyncExitStack
from datetime import date

import pytest

from saar_router._spend.contract import Amounts, Key, Question
from saar_router._spend.in_process import OTHER_USERS, InProcess
from saar_router._spend.in_redis import PARTS, InRedis
from saar_router._spend.spend import Spend
from saar_router.memory._ledger.trace import Trace
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.redis.client import Client
from saar_router.memory.redis.url import parse_redis_url
from tests.support.database import opened

MARCH = date(2026, 3, 1), date(2026, 3, 31)


def turn(day, caller, user="", cost=0.1, **fields):
    time = f"{day}T23:59:59.999+00:00"
    return Trace(id="0", time=time, caller=caller, user=user, pool="small", cost=cost, **fields)


@pytest.fixture(params=["process", "redis", "cluster", "sqlite", "postgresql"])
async def new_spend(request, tmp_path):
    """Opens one router's record. All of a test's share their store, unless that is the process."""
    kind, redis_url, database_url = request.param, None, None
    if kind == "redis":
        redis_url = request.getfixturevalue("redis_url")
    elif kind == "cluster":
        cluster = request.getfixturevalue("redis_cluster")
        for server in cluster.servers:
            if server.is_primary():
                server.client.flushall()
        redis_url = cluster.url
    elif kind == "sqlite":
        database_url = f"sqlite:///{tmp_path}/saar.db"
    elif kind == "postgresql":
        database_url = request.getfixturevalue("postgres").new_database()
    only = Spend(None, None, lambda: None)

    async def open_one():
        if kind == "process":
            return only
        database = database_url and await stack.enter_async_context(opened(database_url))
        spend = Spend(database, redis_url, lambda: None)
        stack.push_async_callback(spend.close)
        return spend

    async with AsyncExitStack() as stack:
        yield open_one


async def costs(spend, *by, caller=None):
    sums = await spend.sums(Question(by, *MARCH, caller))
    return {names: amounts.cost / 1e9 for names, amounts in sums.items()}


async def test_sums_keep_to_the_days_the_caller_and_the_groups(new_spend):
    spend, odd = await new_spend(), "Zoë \"|{x}' \\ 张"
    for day in ("2026-02-28", "2026-03-01", "2026-03-31", "2026-04-01"):
        spend.record(turn(day, "red", odd))
    spend.record(turn("2026-03-01", "red", cost=0.2, decision="code"))
    spend.record(turn("2026-03-01", "", odd, cost=0.4))

    assert await costs(spend, "caller") == {("red",): 0.4, ("",): 0.4}
    assert await costs(spend, "user", caller="") == {(odd,): 0.4}
    assert await costs(spend, "pool", caller="blue") == {}
    assert await costs(spend, "decision", "day", caller="red") == {
        ("", "2026-03-01"): 0.1,
        ("", "2026-03-31"): 0.1,
        ("code", "2026-03-01"): 0.2,
    }
    assert await spend.by_user("red", date(2026, 3, 1)) == {odd: 3 * 10**8, "": 2 * 10**8}


async def test_routers_add_to_the_same_row_exactly(new_spend):
    routers = [await new_spend(), await new_spend()]
    tokens = {"prompt_tokens": 7, "cached_tokens": 3, "cache_creation_tokens": 2}
    for cost, estimated in ((400_000.1, False), (1e-9, True)):
        for spend in routers:
            fields = {**tokens, "completion_tokens": 5, "usage_estimated": estimated}
            spend.record(turn("2026-03-02", "red", cost=cost, **fields))
            sums = await spend.sums(Question(("caller",), *MARCH))

    assert sums == {("red",): Amounts(4, 800_000_200_000_002, 28, 12, 8, 20, 2, 2)}


def in_redis(url, **bounds):
    return InRedis(Client(parse_redis_url(url)), lambda: None, **bounds)


def add_users(store, users, day="2026-03-01"):
    for user in range(users):
        store.add(Key(day, "red", f"user-{user}", "small", ""), Amounts(calls=1))


@pytest.mark.parametrize("kind", ["process", "redis"])
async def test_a_flood_of_users_is_bounded_and_keeps_the_callers_total(kind, redis_url):
    bounds = {"max_rows_a_day": 2 * PARTS, "max_rows": 6 * PARTS}
    store = InProcess(**bounds) if kind == "process" else in_redis(redis_url, **bounds)
    for day in range(1, 5):
        add_users(store, 500, f"2026-03-0{day}")
        await store.flush()

    by_day = await store.sums(Question(("day",), *MARCH))
    by_user = await store.sums(Question(("user",), *MARCH))
    assert by_day == {("2026-03-03",): Amounts(500), ("2026-03-04",): Amounts(500)}
    assert (len(by_user), by_user[OTHER_USERS,].calls) == (2 * PARTS + 1, 2 * (500 - 2 * PARTS))
    if kind == "redis":
        await store.close()


async def test_a_batch_that_only_some_shards_took_counts_once(redis_cluster):
    for server in redis_cluster.servers:
        server.client.flushall()
    store = in_redis(redis_cluster.url)
    add_users(store, 100)
    with redis_cluster.servers[1].out_of_memory(), pytest.raises(MemoryUnavailable):
        await store.flush()
    await store.flush()

    assert await store.sums(Question(("caller",), *MARCH)) == {("red",): Amounts(100)}
    assert all(server.client.keys("*days:*") for server in redis_cluster.servers)
    await store.close()
