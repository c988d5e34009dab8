"""Routers repeat their latest writes for a Redis that has lost them."""

import asyncio

from msgspec.structs import replace

from saar_router.memory._sessions import keys
from saar_router.memory._sessions.journal import Journal
from saar_router.memory.redis.client import Client
from saar_router.memory.redis.store import RedisStore
from saar_router.memory.redis.url import parse_redis_url
from tests.support.records import CALL, KEY, LARGE, SMALL, eventually, read_shared, state, stored

SMALL_CALL, LARGE_CALL = replace(SMALL, claimants=1), replace(LARGE, claimants=1)


async def lose(redis_server, *keys):
    """As in a failover: the connections break, and the server that answers next lacks writes."""
    script = redis_server.client.pipeline()
    script.delete(*keys) if keys else script.flushall()
    script.client_kill_filter(_type="normal", skipme=True)
    script.execute()
    await asyncio.sleep(0)


async def test_another_router_finds_the_lost_records_at_its_first_try(connect, redis_server):
    (writer, _), (reader, _) = connect(redis_server.url), connect(redis_server.url)
    await reader.read(KEY, [])
    await writer.write(state("large"), {CALL: LARGE_CALL})
    for number in range(350):
        await writer.write(None, {f"{{{number}}}id": SMALL})
    await lose(redis_server)
    assert (await reader.read(KEY, [CALL])).owners == {CALL: LARGE_CALL}
    await stored(reader, "large")


async def test_a_repeated_write_undoes_no_later_one_and_invents_no_rival(connect, redis_server):
    (first, _), (second, _) = connect(redis_server.url), connect(redis_server.url)
    await first.write(state("small"), {CALL: replace(SMALL_CALL, unfinished_at=1)})
    await first.write(None, {CALL: replace(SMALL_CALL, unfinished_at=1, broken=True)})
    await first.write(None, {"{lost}id": SMALL})
    await second.read(KEY, [])
    await asyncio.sleep(0.02)
    await second.write(state("large", at=2), {CALL: LARGE_CALL})
    await lose(redis_server, "saar:1:o:{lost}id")
    snapshot = await read_shared(second, KEY, [CALL, "{lost}id"])
    assert (snapshot.session.pool, snapshot.owners[CALL]) == ("large", LARGE_CALL)
    assert snapshot.owners["{lost}id"] == SMALL


async def test_a_call_is_restored_only_at_its_place(connect, redis_server):
    """A router that starts later cannot know that a record without a place has lost its rival."""
    session = "{one}s"
    placed = keys.call_key(keys.place_scope("", "place", session), "call_0")
    unplaced = keys.call_key(session, "call_0")
    await connect(redis_server.url)[0].write(None, {placed: SMALL_CALL, unplaced: SMALL_CALL})
    await lose(redis_server)
    newcomer, _ = connect(redis_server.url)

    async def found():
        return (await newcomer.read(None, [placed, unplaced])).owners

    assert await eventually(found) == {placed: SMALL_CALL}


async def test_a_restored_call_keeps_its_rival(connect, redis_server):
    (writer, _), (reader, _) = connect(redis_server.url), connect(redis_server.url)
    await reader.read(KEY, [])
    for call in (SMALL_CALL, LARGE_CALL):
        await writer.write(None, {CALL: call})
    await lose(redis_server)
    assert (await reader.read(None, [CALL])).owners[CALL].claimants == 2


async def test_a_replay_waits_out_refusals_and_revives_no_write_that_lost_a_race(redis_server):
    store = RedisStore(Client(parse_redis_url(redis_server.url)), 600)
    await store.write(state("large", "winner"), {})
    await store.start_write(state("small", "loser", at=2), {CALL: SMALL}, at=2)
    journal = Journal(store, 100, ttl_seconds=2000)
    journal.writes.append((2, state("small", "loser", at=2), {CALL: SMALL}))
    journal.writes.append((3, None, {"{lost}id": SMALL}))
    with redis_server.out_of_memory():
        replay = asyncio.create_task(journal.replay(now=10, sure_before=5))
        await asyncio.sleep(0.3)
    assert await replay == 1
    assert (await store.read(KEY, [])).session.pool == "large"
    await store.close()


async def test_a_replay_stops_where_redis_has_everything_and_revives_nothing_expired(redis_server):
    store = RedisStore(Client(parse_redis_url(redis_server.url)), 600)
    journal = Journal(store, 10_000, ttl_seconds=2000)
    for at in range(1, 1001):
        journal.writes.append((at, None, {f"{{{at}}}id": SMALL}))
    assert await journal.replay(now=2200, sure_before=1000) == 800

    redis_server.client.delete(*(f"saar:1:o:{{{at}}}id" for at in (999, 850, 300)))
    assert await journal.replay(now=2200, sure_before=1000) == 2
    await store.close()
