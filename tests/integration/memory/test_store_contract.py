"""What every session memory does: in one process, on Redis and on Redis Cluster."""

import asyncio
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saar_router.memory._sessions.contract import SessionWrite
from saar_router.memory._sessions.local import LocalMemory
from saar_router.memory.redis.client import Client
from saar_router.memory.redis.store import RedisStore
from saar_router.memory.redis.url import parse_redis_url
from saar_router.policy.state import Owner, Session, Shadow
from tests.support.records import CALL, KEY, LARGE, SMALL, eventually, state


@pytest.fixture
async def open_store(any_url):
    """Bare stores: a mirror in front of Redis could answer in its place."""
    opened = []

    def open_store(ttl=600):
        store = (
            RedisStore(Client(parse_redis_url(any_url)), ttl) if any_url else LocalMemory(ttl, 999)
        )
        opened.append(store)
        return store

    yield open_store
    for store in opened:
        await store.close()


@pytest.fixture
async def store(open_store):
    return open_store()


async def session_of(store):
    snapshot = await store.read(KEY, ())
    return snapshot.version, snapshot.session and snapshot.session.pool


async def test_an_empty_store_tells_only_the_time(store):
    before = time.time()
    for snapshot in (await store.read(KEY, [CALL]), await store.read(None, ())):
        assert (snapshot.session, snapshot.version, snapshot.owners) == (None, "", {})
        assert not snapshot.degraded
        assert before - 1 < snapshot.now < time.time() + 1


async def test_every_field_comes_back(store):
    session = Session(
        pool="大\nlarge",
        replica="http://10.0.0.1:8000#2",
        last_used=1798230000.1234567,
        cached_share=0.0,
        open_loop=True,
        shadow=Shadow("small", 2),
    )
    owner = Owner("large", "r1", "agentic", binding=False, foreign_until="abc")
    await store.write(SessionWrite(KEY, "", session), {CALL: owner})
    snapshot = await store.read(KEY, [CALL, "{s}missing", CALL])
    assert (snapshot.session, snapshot.owners) == (session, {CALL: owner})


async def test_one_call_spans_scopes(store):
    owners = {f"{{scope{n % 20}}}id{n}": Owner(f"pool{n}") for n in range(60)}
    await store.write(state("small"), owners)
    snapshot = await store.read(KEY, list(owners))
    assert (snapshot.session.pool, snapshot.owners) == ("small", owners)


async def test_a_session_and_an_owner_may_share_a_key(store):
    await store.write(state("small"), {KEY: LARGE})
    snapshot = await store.read(KEY, [KEY])
    assert (snapshot.session.pool, snapshot.owners) == ("small", {KEY: LARGE})


async def test_the_last_owner_wins(store):
    await store.write(None, {CALL: SMALL})
    await store.write(None, {CALL: LARGE})
    await store.write(None, {})
    assert (await store.read(None, [CALL])).owners == {CALL: LARGE}


async def test_one_of_many_racing_claims_wins(store):
    won = await asyncio.gather(*(store.claim("", state(f"pool{n}", f"v{n}")) for n in range(50)))
    assert won.count(True) == 1
    assert await session_of(store) == (f"v{won.index(True)}", f"pool{won.index(True)}")


async def test_a_released_claim_shows_the_written_state_again(store):
    await store.write(state("small"), {})
    assert await store.claim("v1", state("large", "v2"))
    await store.release(KEY, "another")
    assert await session_of(store) == ("v2", "large")
    await store.release(KEY, "v2")
    assert await session_of(store) == ("v2", "small")


async def test_a_racer_can_write_after_the_claim_is_released(store):
    assert await store.claim("", state("large"))
    await store.release(KEY, "v1")
    assert await session_of(store) == ("v1", None)
    await store.write(state("large"), {})
    assert await session_of(store) == ("v1", "large")


async def test_a_write_ends_its_claim(store):
    assert await store.claim("", state("claimed"))
    await store.write(state("served"), {})
    await store.release(KEY, "v1")
    assert await session_of(store) == ("v1", "served")


async def test_an_abandoned_claim_lapses(store, monkeypatch):
    monkeypatch.setattr("saar_router.memory._sessions.local.CLAIM_SECONDS", 1)
    monkeypatch.setattr("saar_router.memory.redis.store.CLAIM_SECONDS", 1)
    await store.write(state("small"), {})
    assert await store.claim("v1", state("large", "v2"))

    async def lapsed():
        return await session_of(store) == ("v2", "small")

    await eventually(lapsed)


async def test_a_lapsed_claim_is_renewed_by_its_holder_alone(store, monkeypatch):
    await store.write(state("small"), {})
    with monkeypatch.context() as patch:
        patch.setattr("saar_router.memory._sessions.local.CLAIM_SECONDS", 0)
        patch.setattr("saar_router.memory.redis.store.CLAIM_SECONDS", 0)
        assert await store.claim("v1", state("large", "v2"))
    assert not await store.claim("v3", state("other", "v3"))
    assert await session_of(store) == ("v2", "small")
    assert await store.claim("v2", state("large", "v2"))
    assert await session_of(store) == ("v2", "large")


@pytest.mark.parametrize(
    "late", [state("late", "v0", at=9), state("late", "v1", at=4)], ids=["version", "time"]
)
async def test_a_late_write_keeps_only_its_owners(store, late):
    await store.write(state("current", at=5), {})
    await store.write(late, {CALL: SMALL})
    assert await session_of(store) == ("v1", "current")
    assert (await store.read(None, [CALL])).owners == {CALL: SMALL}


async def test_reading_renews_a_record_and_the_rest_expire(open_store):
    store = open_store(ttl=1.5)
    await store.write(state("small"), {CALL: SMALL, "{s}unread": LARGE})
    await store.claim("", state("small", key="{s}claimed"))
    for _ in range(16):
        await asyncio.sleep(0.1)
        await store.read(KEY, [CALL])
    snapshot = await store.read(KEY, [CALL, "{s}unread"])
    assert (snapshot.session.pool, snapshot.owners) == ("small", {CALL: SMALL})
    assert (await store.read("{s}claimed", ())).version == ""


steps = st.tuples(
    st.sampled_from(["claim", "release", "write"]),
    st.integers(0, 3),
    st.floats(0, 3) | st.just(1.0),
)


def test_redis_and_the_process_agree_on_any_history(redis_server):
    async def play(history):
        stores = [RedisStore(Client(parse_redis_url(redis_server.url)), 60), LocalMemory(60, 9)]
        issued = [""]
        for number, (action, age, at) in enumerate(history):
            version = issued[max(0, len(issued) - 1 - age)]
            if action == "claim":
                issued.append(f"v{number}")
            seen = []
            for store in stores:
                if action == "claim":
                    outcome = await store.claim(version, state(str(number), issued[-1], at=at))
                elif action == "release":
                    outcome = await store.release(KEY, version)
                else:
                    outcome = await store.write(state(str(number), version, at=at), {})
                seen.append((outcome, await session_of(store)))
            assert seen[0] == seen[1]
        await stores[0].close()

    @settings(max_examples=100, derandomize=True, deadline=None)
    @given(st.lists(steps, min_size=3, max_size=15))
    def check(history):
        redis_server.client.flushall()
        asyncio.run(play(history))

    check()
