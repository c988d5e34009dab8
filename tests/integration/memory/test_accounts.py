"""Callers' accounts on a real Redis."""

import asyncio
import time
from contextlib import AsyncExitStack
from random import Random
from uuid import uuid4

import pytest

from saar_router.memory._accounts.account import Account, Books
from saar_router.memory._accounts.accounts import open_redis_accounts
from saar_router.memory._accounts.contract import Ask, Hold, Obstacle, Terms
from saar_router.memory.redis import _accounts
from saar_router.resources._caller import Period
from saar_router.server._process.tasks import Tasks

TEN = Terms(Period.DAY, amount=10)


@pytest.fixture
async def account_on():
    """Opens one router's view of an account. The record of spend is empty."""

    async def recorded(caller, since):
        return {}

    async with AsyncExitStack() as stack:

        def open_account(url, terms, name="team"):
            redis, tasks = open_redis_accounts(url), Tasks()
            if redis:
                stack.push_async_callback(redis.close)
            stack.push_async_callback(tasks.stop)
            books = Books(redis=redis, recorded=recorded, spawn=tasks.spawn, on_error=lambda: None)
            return Account(name, terms, books)

        yield open_account


def hold_on(account, user="", tokens=0, now=None):
    span, budgets = account.span_at(now or time.time()), account.terms.budgets_for(user)
    return Hold(id=uuid4().hex, budgets=budgets, span=span, tokens=tokens)


async def obstacle_to(account, amount=0, **options):
    return (await account.take(hold_on(account, **options), Ask(amount))).obstacle


async def spend(account, cost, **options):
    hold = hold_on(account, **options)
    assert (await account.take(hold, Ask(cost))).obstacle is None
    account.settle(hold, cost, 0)
    return await account.look(hold.span, hold.budgets)


@pytest.mark.parametrize("seed", range(6))
async def test_redis_and_a_lone_process_follow_the_same_rules(account_on, redis_cluster, seed):
    draw = Random(seed)
    limits = {"requests": 70, "tokens": 2500, "concurrency": 6}
    terms = Terms(Period.MONTH, 250, 110, 30, **dict(draw.sample(sorted(limits.items()), 2)))
    accounts = [account_on(url, terms, f"team-{seed}") for url in (None, redis_cluster.url)]
    opened, seen = [], set()
    for _ in range(300):
        if opened and draw.random() < 0.4:
            cost, tokens = draw.randrange(12), draw.randrange(60)
            for account, hold in zip(
                accounts, opened.pop(draw.randrange(len(opened))), strict=True
            ):
                account.settle(hold, cost, tokens)
            continue
        user, tokens = draw.choice(["", "ann", "sum:bob"]), draw.randrange(60)
        is_again = opened and draw.random() < 0.2
        holds = draw.choice(opened) if is_again else [hold_on(a, user, tokens) for a in accounts]
        ask = Ask(draw.randrange(50), draw.choice([0, 0, 30, None]), draw.random() < 0.2)
        alone, shared = [await a.take(h, ask) for a, h in zip(accounts, holds, strict=True)]
        assert (alone.obstacle, alone.spent) == (shared.obstacle, shared.spent)
        assert abs(alone.retry_after - shared.retry_after) <= 1
        assert not terms.tokens or alone.tokens == shared.tokens
        seen.add(alone.obstacle)
        if not alone.obstacle and not is_again:
            opened.append(holds)
    assert len(seen) >= 3


async def test_callers_spread_over_the_shards_and_every_key_expires(account_on, redis_cluster):
    for number in range(12):
        account = account_on(redis_cluster.url, TEN._replace(requests=5), f"spread-{number}")
        await obstacle_to(account, 1)
    for server in redis_cluster.servers:
        keys = server.client.keys("*spread-*")
        assert keys and all(server.client.ttl(key) > 0 for key in keys)


async def test_a_command_that_is_sent_twice_counts_once(account_on, redis_url):
    account = account_on(redis_url, TEN._replace(requests=5))
    hold, redis = hold_on(account), account._books.redis
    answers = [await account.take(hold, Ask(4)) for _ in range(2)]
    for _ in range(2):
        await redis.settle("team", hold, 3, None, {"": 0})
    assert [answer.requests for answer in answers] == [1, 1]
    assert await account.look(hold.span, [""]) == {"": 3}


async def test_a_large_spend_stays_exact(account_on, redis_url):
    account = account_on(redis_url, Terms(Period.MONTH, amount=10**18))
    await spend(account, 10**15)
    assert await spend(account, 1) == {"": 10**15 + 1}


async def test_only_a_live_router_keeps_its_holds(account_on, redis_url, monkeypatch):
    monkeypatch.setattr(_accounts, "LEASE_SECONDS", 1)
    dead, live, other = [account_on(redis_url, TEN._replace(concurrency=2)) for _ in range(3)]
    await obstacle_to(live, 4), await obstacle_to(dead, 6)
    assert await obstacle_to(other) is Obstacle.CONCURRENCY

    async with asyncio.timeout(30):
        while await obstacle_to(other, 5):
            live.tend()
            await asyncio.sleep(0.05)
    other.terms = TEN
    assert [await obstacle_to(other, 1) for _ in range(2)] == [None, Obstacle.RESERVED]


async def test_retry_after_is_when_enough_has_left_the_minute(account_on, redis_server):
    account = account_on(redis_server.url, Terms(tokens=100))
    second = redis_server.client.time()[0]
    counts = {f"t{second - age}": used for age, used in ((70, 500), (50, 10), (40, 60), (5, 90))}
    redis_server.client.hset("saar:1:a1:{team}:minute", mapping=counts)

    answer = await account.take(hold_on(account), Ask(0))

    assert (answer.obstacle, answer.tokens) == (Obstacle.TOKENS, 160)
    assert second + 20 - redis_server.client.time()[0] <= answer.retry_after <= 20


async def test_a_new_period_starts_from_zero_on_every_router(account_on, redis_url):
    routers = [account_on(redis_url, TEN._replace(requests=3)) for _ in range(2)]
    midnight = (time.time() // 86_400 + 1) * 86_400
    await spend(routers[0], 10, now=midnight - 9)
    for second in range(-8, 0):
        assert await obstacle_to(routers[second % 2], now=midnight + second) is Obstacle.SPENT
    assert [await obstacle_to(router, now=midnight) for router in routers] == [None, None]


async def test_a_router_restores_what_it_knows_to_an_older_snapshot(account_on, redis_server):
    knowing, other = [account_on(redis_server.url, TEN._replace(per_user=6)) for _ in range(2)]
    await spend(knowing, 1, user="ann")
    redis_server.client.save()
    await spend(knowing, 5, user="ann")
    redis_server.stop(), redis_server.start()

    async with asyncio.timeout(30):
        while await obstacle_to(other, user="ann") is not Obstacle.SPENT:
            knowing.tend()
            await asyncio.sleep(0.05)
    assert knowing.restores
    assert await other.look(other.span_at(time.time()), ["", "ann"]) == {"": 6, "ann": 6}
