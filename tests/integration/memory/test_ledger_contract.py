"""What every ledger does: in one process, on Redis and on Redis Cluster."""

import asyncio

import pytest

from saar_router.memory._ledger.contract import INDEX_LENGTH, Batch, StoredTrace
from tests.support.records import counts, eventually, traces


@pytest.fixture
async def ledger(connect, any_url):
    return connect(any_url)[1]


async def page(ledger, index, after=None, limit=100, newest_first=False):
    after = after if after is None else f"{after:06}"
    found = await ledger.traces(index, after=after, limit=limit, newest_first=newest_first)
    return [int(data) for data in found]


async def test_an_empty_ledger_has_nothing(ledger):
    await ledger.append(Batch())
    assert await ledger.trace("1") is None
    assert await page(ledger, "all") == []
    assert await ledger.counts("usage") == {}
    assert await ledger.headcount("sessions", 60) == 0


async def test_a_trace_keeps_its_bytes_and_needs_no_index(ledger):
    data = bytes(range(256))
    await ledger.append(Batch(traces=[StoredTrace("1", data, ())]))
    await ledger.append(Batch(traces=[StoredTrace("2", b"", ())]))
    assert await ledger.trace("1") == data


async def test_pages_run_both_ways_whatever_the_order_of_arrival(ledger):
    await ledger.append(traces([8, 2, 6], "all"))
    await ledger.append(traces([4, 10], "all"))
    assert await page(ledger, "all", limit=2) == [2, 4]
    assert await page(ledger, "all", after=4, limit=2) == [6, 8]
    assert await page(ledger, "all", after=5) == [6, 8, 10]
    assert await page(ledger, "all", after=10) == []
    assert await page(ledger, "all", limit=2, newest_first=True) == [10, 8]
    assert await page(ledger, "all", after=8, newest_first=True) == [6, 4, 2]
    assert await page(ledger, "all", after=7, newest_first=True) == [6, 4, 2]
    assert await page(ledger, "all", after=2, newest_first=True) == []


async def test_indexes_with_similar_names_stay_apart(ledger):
    names = ["a", "a:b", "a b", "a\tb", "a\n", "{a}", "ab"]
    for number, name in enumerate(names):
        await ledger.append(traces([number], name))
    assert [await page(ledger, name) for name in names] == [[n] for n in range(len(names))]


async def test_an_index_shows_its_newest_entries(ledger):
    await ledger.append(traces(range(INDEX_LENGTH + 5), "all"))
    assert await page(ledger, "all", limit=2000) == list(range(5, INDEX_LENGTH + 5))
    assert await page(ledger, "all", after=1, limit=1) == [5]
    assert await page(ledger, "all", after=6, newest_first=True) == [5]
    assert await ledger.trace("000000") == b"0"


async def test_the_oldest_traces_give_way(connect, any_url):
    _, ledger = connect(any_url, max_traces=10)
    await ledger.append(traces(range(600), "all", "session"))
    assert await page(ledger, "session") == list(range(590, 600))
    assert await ledger.trace("000589") is None


async def test_traces_and_tables_expire(connect, any_url):
    _, ledger = connect(any_url, trace_ttl_seconds=0.5)
    await ledger.append(counts("usage", calls=1))
    await ledger.append(traces([0], "all"))
    numbers = iter(range(1, 10_000))

    async def gone_while_others_arrive():
        await ledger.append(traces([next(numbers)], "all"))
        return await ledger.trace("000000") is None

    await eventually(gone_while_others_arrive)
    assert 0 not in await page(ledger, "all")
    assert await ledger.counts("usage") == {}


async def test_counts_add_up(ledger):
    for _ in range(3):
        await ledger.append(counts("usage", tokens=2**40, cost=1.25e-9, **{"池\tcalls": 1}))
    assert await ledger.counts("usage") == {
        "tokens": 3 * 2**40,
        "cost": pytest.approx(3.75e-9),
        "池\tcalls": 3,
    }


async def test_a_batch_may_hold_thousands_of_tables(ledger):
    batch = Batch()
    for number in range(3000):
        batch.counts[f"session{number}"]["calls"] += number
    await ledger.append(batch)
    for number in (1, 249, 250, 2999):
        assert await ledger.counts(f"session{number}") == {"calls": number}


async def test_a_table_fades_to_its_bound(ledger):
    batch = counts("moves", common=300, rare=20, lost=0.03)
    batch.counts["plain"]["calls"] = 500
    batch.fade_above["moves"] = 100
    await ledger.append(batch)
    assert await ledger.counts("moves") == {"common": 75, "rare": 5}
    assert await ledger.counts("plain") == {"calls": 500}


async def test_a_roster_counts_who_was_seen_lately(ledger):
    first, second = Batch(), Batch()
    first.seen["open"].update(a=True, b=True, c=True)
    second.seen["open"].update(a=True, b=False, d=False)
    await ledger.append(first)
    await ledger.append(second)
    assert await ledger.headcount("open", 60) == 2
    await asyncio.sleep(0.05)
    assert await ledger.headcount("open", 0.02) == 0
