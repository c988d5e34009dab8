"""The same rules hold in every store, for two routers that share it."""

import asyncio
import time
from contextlib import AsyncExitStack
from datetime import date
from uuid import uuid4

import pytest

from saar_router._outcomes.figures import grouped
from saar_router._outcomes.outcomes import Outcomes, OutcomesUnavailable
from saar_router._outcomes.record import Part, Record
from saar_router._outcomes.stores.opening import open_store
from saar_router.memory._sessions.contract import MemoryUnavailable
from tests.support.database import execute, opened, rows_of
from tests.support.deciding import pool, table_of
from tests.support.manifests import decision


class Site:
    """Its decision has a name of its own, since some stores outlast a test."""

    def __init__(self, stores):
        self.name = f"d{uuid4().hex}"
        table = table_of(pool("a"), decision(self.name, "a", selector={"type": "Learned"}))
        self.stores = stores
        self.first, self.second = (Outcomes(store, lambda: table) for store in stores)

    def turn(self, router, session, pool="a", *, selector="Learned", cost=1, age=0, **counts):
        part = Part(self.name, selector, pool, "model", cost=cost, **(counts or {"turns": 1}))
        router.writer.add(self.name + session, Record("team", time.time() - age, [part]))

    def rate(self, router, session, score):
        return router.rate([self.name + session], score, "team")

    async def by_pool(self):
        await self.first.writer.flush()
        entries = await self.second.sums(date.min, date.max)
        groups = grouped(entries, ["decision", "pool"]).items()
        return {pool: sums for (name, pool), sums in groups if name == self.name}

    def evidence(self, router):
        arms = router.lessons.experience[self.name].get("team", {})
        return {pool: pytest.approx(each, rel=1e-3) for (pool, _), each in arms.items()}


async def store_in(stack, database_url=None, redis_url=None):
    database = database_url and await stack.enter_async_context(opened(database_url))
    options = {"ttl_seconds": 60, "max_sessions": 1000, "on_memory_error": lambda: None}
    store = open_store(database, redis_url, **options)
    stack.push_async_callback(store.close)
    return store


@pytest.fixture(params=["process", "cluster", "sqlite", "postgresql"])
def where(request, tmp_path):
    match request.param:
        case "cluster":
            return {"redis_url": request.getfixturevalue("redis_cluster").url}
        case "sqlite":
            return {"database_url": f"sqlite:///{tmp_path}/saar.db"}
        case "postgresql":
            return {"database_url": request.getfixturevalue("postgres").new_database()}
    return {}


@pytest.fixture
async def site(where):
    async with AsyncExitStack() as stack:
        first = await store_in(stack, **where)
        site = Site([first, await store_in(stack, **where) if where else first])
        await site.first.start()
        yield site


async def test_a_rating_is_replaced_and_follows_the_credit_as_the_session_goes_on(site):
    site.turn(site.first, "s")
    await site.rate(site.first, "s", 1)
    assert site.evidence(site.first) == {"a": (1, 1, 1)}

    await site.rate(site.second, "s", 0.25)
    assert await site.by_pool() == {"a": (1, 1, 1, 0.25)}

    site.turn(site.first, "s", "b", turns=2)
    assert await site.by_pool() == {"b": (1, 2, 1, 0.25)}
    await site.second.start()
    for router in (site.first, site.second):
        assert site.evidence(router) == {"a": (0, 0, 0), "b": (1, 0.25, 2)}


async def test_learned_is_taught_neither_by_unrated_sessions_nor_by_those_routed_by_demand(site):
    site.turn(site.first, "unrated")
    site.turn(site.first, "by-demand", selector="Hybrid")
    await site.rate(site.first, "by-demand", 0)

    assert await site.by_pool() == {"a": (2, 2, 1, 0)}
    assert site.evidence(site.first) == {}


async def test_a_late_rating_counts_as_of_its_sessions_start(site):
    for number in range(22):
        site.turn(site.first, f"{number}", age=number)
    for number in range(22):
        await site.rate(site.first, f"{number}", float(number < 11))

    assert site.evidence(site.first) == {"a": (11, 11, 11)}


async def test_two_routers_at_once_lose_nothing(site):
    async def work(router, own):
        for _ in range(3):
            for number in range(20):
                site.turn(router, f"{number}", cost=0.5)
            await router.writer.flush()
        await asyncio.gather(*(site.rate(router, f"{number}", 1) for number in own))

    await asyncio.gather(work(site.first, range(10)), work(site.second, range(10, 20)))
    await site.first.start()

    assert await site.by_pool() == {"a": (20, 60, 20, 20)}
    assert site.evidence(site.first) == {"a": (20, 20, 60)}


async def test_a_batch_whose_answer_was_lost_counts_once(site, monkeypatch):
    store = site.stores[0]

    async def lose_the_answer(*arguments, edit=store.edit):
        await edit(*arguments)
        raise MemoryUnavailable

    site.turn(site.first, "s")
    with monkeypatch.context() as patch, pytest.raises(OutcomesUnavailable):
        patch.setattr(store, "edit", lose_the_answer)
        await site.first.writer.flush()
    site.turn(site.second, "s")
    await site.second.writer.flush()

    assert await site.by_pool() == {"a": (1, 2, 0, 0)}


def alone(site, name):
    part = Part(site.name, "Learned", "a", "model", turns=1, cost=1)
    site.first.writer.add(site.name + name, Record("team", time.time(), [part], alone=True))


async def test_a_request_without_a_session_can_be_rated_again_and_counts_once(site):
    alone(site, "s")
    await site.rate(site.first, "s", 1)
    await site.rate(site.second, "s", 0.25)

    assert await site.by_pool() == {"a": (1, 1, 1, 0.25)}


async def test_requests_without_a_session_do_not_push_sessions_out_of_a_process():
    async with AsyncExitStack() as stack:
        site = Site([await store_in(stack)] * 2)
        site.turn(site.first, "session")
        for number in range(1001):
            alone(site, f"{number}")

        assert await site.rate(site.first, "session", 1)


async def test_a_database_keeps_an_unrated_request_without_a_session_for_a_week(database_url):
    async with AsyncExitStack() as stack:
        site = Site([await store_in(stack, database_url)] * 2)
        database = await stack.enter_async_context(opened(database_url))
        for name in ("rated", "unrated"):
            alone(site, name)
        await site.rate(site.first, "rated", 1)
        written = dict(await rows_of(database, "SELECT name, written FROM saar_outcome_records"))

    days = [date.fromisoformat(str(written[site.name + name])) for name in ("rated", "unrated")]
    assert (days[0] - days[1]).days == 90 - 7


async def test_a_cluster_spreads_the_records_over_its_shards(redis_cluster):
    async with AsyncExitStack() as stack:
        site = Site([await store_in(stack, redis_url=redis_cluster.url)] * 2)
        for number in range(300):
            site.turn(site.first, f"{number}")
        await site.first.writer.flush()

    held = [len(server.client.keys(f"*{site.name}*")) for server in redis_cluster.servers]
    assert sum(held) == 300
    assert min(held) > 50


async def test_a_database_drops_old_records_and_keeps_their_sums(database_url):
    async with AsyncExitStack() as stack:
        site = Site([await store_in(stack, database_url) for _ in range(2)])
        database = await stack.enter_async_context(opened(database_url))
        site.turn(site.first, "old", age=400 * 86_400)
        await site.first.writer.flush()
        await execute(database, "UPDATE saar_outcome_records SET written = '2020-01-01'")
        site.turn(site.second, "new")

        assert await site.by_pool() == {"a": (2, 2, 0, 0)}
        names = await rows_of(database, "SELECT name FROM saar_outcome_records")
        assert names == [(f"{site.name}new",)]
