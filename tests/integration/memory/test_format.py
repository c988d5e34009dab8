"""What lies in Redis. The literal bytes here are format 1, which later releases must open."""

import pytest

from saar_router.memory._ledger.contract import Batch
from saar_router.policy.state import Owner, Session, Shadow
from tests.support.records import CALL, KEY, SMALL, counts, eventually, state, traces

STORED_SESSION = (
    b'v1\n1798230000.5\n{"pool":"large","replica":"r1","decision":"agentic","phase":"tool_loop",'
    b'"switches":1,"turns":7,"last_used":1798230000.5,"context_tokens":9000,"cached_share":0.75,'
    b'"replay_id":"abc","demand":0.8,"open_loop":true,"compacted":true,"streak":2,'
    b'"shadow":{"pool":"small","switches":3}}'
)
STORED_OWNER = (
    b'1798230000500\n{"pool":"large","replica":"r1","decision":"agentic","binding":false,'
    b'"foreign_until":"d","depth":4}'
)


async def test_records_of_format_1_open(connect, redis_server):
    redis = redis_server.client
    redis.set("saar:1:s:{s}session", STORED_SESSION)
    redis.set("saar:1:s:{s}claimed", STORED_SESSION + b'\n9999999999\n{"pool":"next"}')
    redis.set("saar:1:o:{s}call", STORED_OWNER)
    memory, _ = connect(redis_server.url)
    snapshot = await memory.read(KEY, [CALL])
    assert snapshot.version == "v1"
    assert snapshot.session == Session(
        pool="large",
        replica="r1",
        decision="agentic",
        phase="tool_loop",
        switches=1,
        turns=7,
        last_used=1798230000.5,
        context_tokens=9000,
        cached_share=0.75,
        replay_id="abc",
        demand=0.8,
        open_loop=True,
        compacted=True,
        streak=2,
        shadow=Shadow("small", 3),
    )
    assert snapshot.owners == {
        CALL: Owner("large", "r1", "agentic", binding=False, foreign_until="d", depth=4)
    }
    assert (await memory.read("{s}claimed", ())).session == Session(pool="next")
    await memory.write(state("earlier", at=1798230000.4), {})
    assert redis.get("saar:1:s:{s}session") == STORED_SESSION


async def test_a_ledger_of_format_1_opens(connect, redis_server):
    redis = redis_server.client
    now_ms = redis.time()[0] * 1000
    redis.hset("saar:1:{ledger}traces", "01", b'all\tsession\n{"id":"01"}')
    redis.zadd("saar:1:{ledger}times", {"01": now_ms})
    redis.zadd("saar:1:{ledger}indexes", {"all\t01": 0, "session\t01": 0})
    redis.hset("saar:1:{ledger}table:usage", "calls", "2.5")
    redis.zadd("saar:1:{ledger}roster:open", {"a": now_ms})
    _, ledger = connect(redis_server.url)
    await ledger.append(traces([2], "other"))
    found = await ledger.traces("session", after=None, limit=9, newest_first=True)
    assert found == [b'{"id":"01"}']
    assert await ledger.counts("usage") == {"calls": 2.5}
    assert await ledger.headcount("open", 60) == 1


async def test_fields_of_a_later_release_are_ignored(connect, redis_server):
    redis_server.client.set("saar:1:o:{s}call", b'1\n{"pool":"small","new":[1]}')
    memory, _ = connect(redis_server.url)
    assert (await memory.read(None, [CALL])).owners == {CALL: SMALL}


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b"junk",
        b"1\n{}",
        b'1\n{"pool":"\xff"}',
        b"\xff\n\xff\n\xff",
        b"v\n1\n{\nx\ny",
        ["a list"],
    ],
)
async def test_a_damaged_record_is_absent_and_can_be_replaced(connect, redis_server, damage):
    redis = redis_server.client
    for key in ("saar:1:s:{s}session", "saar:1:o:{s}call"):
        redis.set(key, damage) if isinstance(damage, bytes) else redis.rpush(key, *damage)
    memory, _ = connect(redis_server.url)
    snapshot = await memory.read(KEY, [CALL])
    assert (snapshot.session, snapshot.owners, snapshot.degraded) == (None, {}, False)
    assert await memory.claim(snapshot.version, state("small"))
    await memory.write(state("small"), {CALL: SMALL})
    snapshot = await connect(redis_server.url)[0].read(KEY, [CALL])
    assert (snapshot.session.pool, snapshot.owners) == ("small", {CALL: SMALL})


async def test_keys_have_the_format_in_their_names_and_expire(connect, redis_server):
    memory, ledger = connect(redis_server.url)
    await memory.write(state("small"), {CALL: SMALL})
    await memory.claim("", state("small", key="{s}claimed"))
    await memory.claim("", state("small", key="{s}released"))
    await memory.release("{s}released", "v1")
    seen = Batch()
    seen.seen["open"]["a"] = True
    for batch in (traces([1], "all"), counts("usage", calls=1), seen):
        await ledger.append(batch)
    keys = redis_server.client.keys()
    assert len(keys) == 10
    for key in keys:
        assert key.startswith(b"saar:1:")
        assert redis_server.client.ttl(key) > 0


@pytest.mark.parametrize("table", ["totals", "habits:v1:agentic"])
@pytest.mark.parametrize("use", ["read", "write"])
async def test_a_lasting_table_loses_the_expiry_of_an_earlier_release(
    connect, redis_server, table, use
):
    redis, key = redis_server.client, f"saar:1:{{ledger}}table:{table}"
    redis.hset(key, "calls", 1)
    redis.expire(key, 300)
    _, ledger = connect(redis_server.url)
    await (ledger.counts(table) if use == "read" else ledger.append(counts(table, calls=1)))
    assert redis.ttl(key) == -1
    assert redis.zrange("saar:1:{ledger}lasting", 0, -1) == [key.encode()]


async def test_an_idle_router_lifts_the_expiry_that_an_older_one_sets_again(connect, redis_server):
    redis, key = redis_server.client, "saar:1:{ledger}table:totals"
    _, ledger = connect(redis_server.url, trace_ttl_seconds=1)
    await ledger.append(counts("totals", calls=1))
    redis.expire(key, 300)

    async def lasts():
        return redis.ttl(key) == -1

    await eventually(lasts)


async def test_totals_are_read_from_a_redis_that_refuses_writes(connect, redis_server):
    redis, key = redis_server.client, "saar:1:{ledger}table:totals"
    redis.hset(key, "calls", 1)
    redis.expire(key, 300)
    redis.config_set("min-replicas-to-write", 1)
    assert await connect(redis_server.url)[1].counts("totals") == {"calls": 1}


async def test_a_roster_lasts_as_long_as_the_records(connect, redis_server):
    redis, key = redis_server.client, "saar:1:{ledger}roster:chains"
    now = redis.time()[0]
    redis.zadd(key, {"idle": (now - 7000) * 1000, "forgotten": (now - 11_000) * 1000})
    _, ledger = connect(redis_server.url, ttl_seconds=10_000)
    seen = Batch()
    seen.seen["chains"]["busy"] = True
    await ledger.append(seen)
    assert await ledger.headcount("chains", 7200) == redis.zcard(key) == 2
    assert redis.ttl(key) > 7200


async def test_a_page_is_filled_past_expired_traces(connect, redis_server):
    _, ledger = connect(redis_server.url)
    await ledger.append(traces(range(10), "all"))
    redis_server.client.zadd("saar:1:{ledger}times", {f"{n:06}": 0 for n in range(7)})
    assert await ledger.traces("all", after=None, limit=2, newest_first=False) == [b"7", b"8"]


@pytest.mark.parametrize("evicted", [None, "traces", "times", "indexes"])
async def test_traces_take_bounded_room(connect, redis_server, evicted):
    redis = redis_server.client
    _, ledger = connect(redis_server.url, max_traces=50)
    for number in range(300):
        await ledger.append(traces([number], "all", f"session{number}"))
        if evicted and number == 100:
            redis.delete(f"saar:1:{{ledger}}{evicted}")
    assert redis.dbsize() == 4
    assert redis.hlen("saar:1:{ledger}traces") == redis.zcard("saar:1:{ledger}times") == 50
    assert redis.zcard("saar:1:{ledger}indexes") == 2 * 50 + 1
