"""A router's memory while one Redis server is slow, frozen, stopped, emptied or full."""

import asyncio
import time
from unittest.mock import Mock

import pytest

from saar_router.memory._ledger.recorder import Recorder
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.policy.state import Owner
from tests.support.records import (
    CALL,
    KEY,
    LARGE,
    SMALL,
    counts,
    eventually,
    read_shared,
    state,
    stored,
    traces,
)
from tests.support.relay import Relay


@pytest.fixture
def relay(redis_server):
    with Relay(redis_server.port) as relay:
        yield relay


async def test_each_call_is_one_round_trip_even_across_scopes(connect, relay):
    memory, _ = connect(relay.url)
    await memory.read(KEY, ())
    relay.reply_delay = 0.05
    relay.flights.clear()
    await memory.read(None, ())
    await memory.read(KEY, [CALL, "{a}response", "{b}item"])
    await memory.claim("", state("small"))
    await memory.write(state("small"), {CALL: SMALL, "{a}response": SMALL})
    assert [flight.count(b"EVALSHA") for flight in relay.flights] == [3, 1, 2]


async def test_a_write_behind_is_read_back_at_once_and_survives_closing(connect, redis_url):
    memory, _ = connect(redis_url)
    memory.write_behind(state("small"), {})
    assert (await memory.read(KEY, ())).session.pool == "small"
    memory.write_behind(None, {CALL: SMALL})
    await memory.close()
    assert (await connect(redis_url)[0].read(None, [CALL])).owners == {CALL: SMALL}


async def test_a_cancelled_read_leaves_its_reply_to_nobody(connect, relay):
    memory, _ = connect(relay.url)
    for name in "ab":
        await memory.write(state(name, key=f"{{{name}}}"), {})
    relay.reply_delay = 0.1
    abandoned = asyncio.create_task(memory.read("{a}", ()))
    await asyncio.sleep(0.02)
    abandoned.cancel()
    for name in "ba":
        snapshot = await memory.read(f"{{{name}}}", ())
        assert (snapshot.session.pool, snapshot.degraded) == (name, False)


async def test_a_burst_shares_one_connection_and_is_no_outage(connect, redis_server):
    errors = Mock()
    memory, _ = connect(redis_server.url, on_error=errors)

    async def turn(number):
        key = f"{{{number}}}"
        await memory.read(key, [key])
        assert await memory.claim("", state(key, key=key))
        await memory.write(state(key, key=key), {key: Owner(key)})
        snapshot = await memory.read(key, [key])
        assert snapshot.session.pool == snapshot.owners[key].pool == key

    await asyncio.gather(*map(turn, range(2000)))
    errors.assert_not_called()
    assert len(redis_server.client.client_list()) == 2


async def test_a_busy_event_loop_is_no_outage(connect, redis_url):
    memory, _ = connect(redis_url)
    await memory.read(KEY, ())
    reading = asyncio.create_task(memory.read(KEY, ()))
    await asyncio.sleep(0)
    time.sleep(1.5)
    assert not (await reading).degraded


@pytest.mark.parametrize("command", ["SCRIPT FLUSH", "CLIENT KILL TYPE normal"])
async def test_lost_scripts_and_connections_go_unnoticed(connect, redis_server, command):
    errors = Mock()
    memory, _ = connect(redis_server.url, on_error=errors)
    await memory.write(state("small"), {})
    redis_server.client.execute_command(command)
    assert (await memory.read(KEY, ())).session.pool == "small"
    errors.assert_not_called()


async def test_a_command_whose_reply_is_lost_counts_once(connect, relay):
    memory, ledger = connect(relay.url)
    await memory.read(KEY, ())
    await ledger.counts("usage")
    relay.lose_next_reply = True
    assert await memory.claim("", state("small"))
    relay.lose_next_reply = True
    await ledger.append(counts("usage", calls=1))
    assert await ledger.counts("usage") == {"calls": 1}


async def test_a_frozen_redis_delays_only_the_first_call(connect, redis_server, caplog):
    errors = Mock()
    memory, _ = connect(redis_server.url, on_error=errors)
    await connect(redis_server.url)[0].write(state("small"), {CALL: SMALL, "{s}unseen": SMALL})
    await memory.read(KEY, [CALL])
    with redis_server.frozen():
        # Each of these would take most of a second if it waited for Redis.
        async with asyncio.timeout(20):
            for _ in range(200):
                snapshot = await memory.read(KEY, [CALL, "{s}unseen"])
        assert (snapshot.session.pool, snapshot.owners) == ("small", {CALL: SMALL})
        assert snapshot.degraded
        assert abs(snapshot.now - time.time()) < 5
    assert errors.call_count == 200
    await read_shared(memory, KEY, ["{s}unseen"])

    async def logged_recovery():
        return "Redis is back" in caplog.text

    await eventually(logged_recovery)
    assert len(caplog.records) == 2


async def test_what_was_decided_during_an_outage_reaches_redis(connect, redis_server):
    memory, _ = connect(redis_server.url)
    await connect(redis_server.url)[0].write(state("small", "before"), {})
    with redis_server.frozen():
        assert (await memory.read(KEY, ())).session is None
        assert await memory.claim("", state("large", "during"))
        assert not await memory.claim("", state("other", "racer"))
        await memory.write(state("large", "during", at=2), {CALL: LARGE})
        assert (await memory.read(KEY, [CALL])).owners == {CALL: LARGE}
    await stored(connect(redis_server.url)[0], "large")
    snapshot = await read_shared(memory, KEY)
    assert await memory.claim(snapshot.version, state("next", "after"))
    assert (await connect(redis_server.url)[0].read(KEY, ())).session.pool == "next"


async def test_a_retried_write_does_not_undo_a_later_turn(connect, redis_server, relay):
    cut_off, _ = connect(relay.url)
    other, _ = connect(redis_server.url)
    relay.reply_delay = 1
    await cut_off.write(state("old", at=1), {CALL: SMALL, "{s}only": SMALL})
    await asyncio.sleep(0.1)
    await other.write(state("new", at=2), {CALL: LARGE})
    relay.reply_delay = 0
    await read_shared(cut_off, KEY)
    await cut_off.close()
    snapshot = await other.read(KEY, [CALL, "{s}only"])
    assert (snapshot.session.pool, snapshot.owners) == ("new", {CALL: LARGE, "{s}only": SMALL})


async def test_a_router_may_start_before_redis(connect, redis_server):
    redis_server.stop()
    memory, _ = connect(redis_server.url)
    await memory.write(state("small"), {CALL: SMALL})
    redis_server.start()
    await stored(connect(redis_server.url)[0], "small")


async def test_a_write_outlives_its_cancelled_request(connect, redis_server):
    memory, _ = connect(redis_server.url)
    redis_server.stop()
    writing = asyncio.create_task(memory.write(state("small"), {CALL: SMALL}))
    await asyncio.sleep(0)
    writing.cancel()
    assert (await memory.read(KEY, ())).degraded
    redis_server.start()
    await stored(connect(redis_server.url)[0], "small")


async def test_a_record_is_missing_only_once_other_routers_had_time_to_write(connect, redis_server):
    memory, _ = connect(redis_server.url)
    await memory.write(state("small"), {"{s}own": SMALL})
    redis_server.stop()
    assert (await memory.read(KEY, [CALL])).degraded
    redis_server.start()
    await read_shared(memory, KEY)
    assert (await memory.read(KEY, [CALL])).degraded
    assert (await read_shared(memory, KEY, [CALL, "{s}own"])).owners == {"{s}own": SMALL}


async def test_the_backlog_keeps_the_newest_writes(connect, redis_server):
    memory, _ = connect(redis_server.url, max_sessions=5)
    redis_server.stop()
    for number in range(50):
        await memory.write(state("small", key=f"{{{number}}}"), {f"{{{number}}}": SMALL})
    redis_server.start()
    await read_shared(memory, KEY)
    await memory.close()
    assert set(redis_server.client.keys()) == {
        *(b"saar:1:s:{%d}" % number for number in range(45, 50)),
        *(b"saar:1:o:{%d}" % number for number in range(30, 50)),
    }


async def test_closing_during_an_outage_says_what_is_lost(connect, redis_server, caplog):
    memory, _ = connect(redis_server.url)
    with redis_server.frozen():
        memory.write_behind(state("small"), {CALL: SMALL})
        await memory.close()
    assert "2 records that Redis never took" in caplog.text


async def test_a_full_redis_is_read_and_is_written_later(connect, redis_server):
    memory, _ = connect(redis_server.url)
    other, _ = connect(redis_server.url)
    await other.write(state("small"), {"{s}earlier": SMALL})
    with redis_server.out_of_memory():
        assert (await memory.read(KEY, ())).version == "v1"
        assert await memory.claim("v1", state("large", "v2", at=2))
        await memory.write(state("large", "v2", at=3), {CALL: LARGE})
        snapshot = await memory.read(KEY, [CALL, "{s}earlier"])
        assert snapshot.session.pool == "large"
        assert snapshot.owners == {CALL: LARGE, "{s}earlier": SMALL}
        # The record that is found may be one that an unsaved write was to replace.
        assert (await other.read(KEY, ["{s}earlier"])).degraded
        elsewhere = await connect(redis_server.url)[0].read(None, [CALL])
        assert (elsewhere.owners, elsewhere.degraded) == ({}, True)
    await stored(other, "large")


async def test_a_primary_that_refuses_all_writes_is_still_read(connect, redis_server):
    memory, _ = connect(redis_server.url)
    await connect(redis_server.url)[0].write(None, {CALL: SMALL})
    redis_server.client.config_set("min-replicas-to-write", 1)
    assert (await memory.read(None, [CALL])).owners == {CALL: SMALL}


async def test_traces_make_room_in_a_full_redis(connect, redis_server):
    memory, ledger = connect(redis_server.url)
    await memory.read(KEY, ())
    await ledger.append(traces(range(4000), "all", size=1000))
    used = redis_server.client.info("memory")["used_memory"]
    redis_server.client.config_set("maxmemory", used - 1_000_000)
    await memory.write(state("small"), {CALL: SMALL})
    await ledger.append(traces([4000], "all"))
    await stored(connect(redis_server.url)[0], "small")
    await eventually(lambda: ledger.trace("004000"))
    await ledger.append(traces(range(5000, 9000), "all", size=1000))
    assert redis_server.client.hlen("saar:1:{ledger}traces") <= 2000


async def test_a_redis_that_is_full_of_other_things_keeps_some_traces(connect, redis_server):
    _, ledger = connect(redis_server.url)
    await ledger.append(traces(range(1200), "all"))
    with redis_server.out_of_memory():
        await ledger.append(traces([1200], "all"))
        for _ in range(10):
            with pytest.raises(MemoryUnavailable):
                await ledger.append(traces([1201], "all"))
    await eventually(lambda: ledger.trace("001200"))
    assert redis_server.client.hlen("saar:1:{ledger}traces") == 1000


async def test_a_reader_that_hangs_up_during_a_flush_has_nothing_counted_twice(
    connect, redis_server
):
    _, ledger = connect(redis_server.url)
    recorder = Recorder(ledger)
    recorder.batch.counts["totals"]["calls"] = 1
    reader = asyncio.create_task(recorder.flush())
    await asyncio.sleep(0)
    reader.cancel()
    await recorder.flush()
    assert await ledger.counts("totals") == {"calls": 1}


async def test_counters_are_exact_through_a_freeze(connect, redis_server):
    _, ledger = connect(redis_server.url)
    await ledger.append(counts("usage", calls=1))
    with redis_server.frozen():
        # This one lies in the socket, and is stored at the thaw although it timed out.
        await ledger.append(counts("usage", calls=10))
        with pytest.raises(MemoryUnavailable):
            await ledger.append(counts("usage", calls=100))

    async def taken():
        try:
            await ledger.append(counts("usage", calls=100))
        except MemoryUnavailable:
            return False
        return True

    await eventually(taken)
    assert await ledger.counts("usage") == {"calls": 111}
