"""What every ledger does: in one process, on Redis and on Redis Cluster."""

import asyncio

import pytest

from saar_router.memory._ledger import lasting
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


@pytest.mark.parametrize("newest_first", [False, True])
async def test_paging_reaches_every_kept_trace(connect, any_url, newest_first):
    _, ledger = connect(any_url, max_traces=2500)
    await ledger.append(traces(range(2600), "all", "session"))
    for index in ("all", "session"):
        found, after = [], None
        while more := await page(ledger, index, after, INDEX_LENGTH + 1, newest_first):
            found, after = found + more, more[-1]
        assert found == sorted(range(100, 2600), reverse=newest_first)


async def test_reading_a_trace_does_not_keep_it_in_place_of_a_newer_one(connect, any_url):
    _, ledger = connect(any_url, max_traces=3)
    await ledger.append(traces(range(3), "all"))
    await ledger.trace("000000")
    await ledger.append(traces([3], "all"))
    assert await page(ledger, "all") == [1, 2, 3]


async def test_the_oldest_traces_give_way(connect, any_url):
    _, ledger = connect(any_url, max_traces=10)
    await ledger.append(traces(range(600), "all", "session"))
    assert await page(ledger, "session") == list(range(590, 600))
    assert await ledger.trace("000589") is None


async def test_traces_and_plain_tables_expire_but_totals_and_habits_stay(connect, any_url):
    _, ledger = connect(any_url, trace_ttl_seconds=0.5)
    for table in ("usage", "totals", "habits:v1:agentic"):
        await ledger.append(counts(table, calls=1))
    await ledger.append(traces([0], "all"))
    numbers = iter(range(1, 10_000))

    async def gone_while_others_arrive():
        await ledger.append(traces([next(numbers)], "all"))
        return await ledger.trace("000000") is None

    await eventually(gone_while_others_arrive)
    assert 0 not in await page(ledger, "all")
    assert await ledger.counts("usage") == {}
    assert await ledger.counts("totals") == await ledger.counts("habits:v1:agentic") == {"calls": 1}


async def test_many_sessions_evict_no_lasting_table(connect, any_url):
    _, ledger = connect(any_url, max_traces=10)
    await ledger.append(counts("habits:v1:quiet", turns=1))
    batch = Batch()
    for number in range(5000):
        batch.counts[f"session:{number}"]["calls"] = 1
    await ledger.append(batch)
    assert await ledger.counts("habits:v1:quiet") == {"turns": 1}


async def test_the_lasting_table_written_longest_ago_gives_way(connect, any_url, monkeypatch):
    monkeypatch.setattr(lasting, "MAX_TABLES", 2)
    _, ledger = connect(any_url)
    for decision in ("busy", "deleted", "busy", "new"):
        await ledger.append(counts(f"habits:v1:{decision}", turns=1))
        await asyncio.sleep(0.002)  # Redis notes the time in milliseconds.
    found = [await ledger.counts(f"habits:v1:{name}") for name in ("busy", "deleted", "new")]
    assert found == [{"turns": 2}, {}, {"turns": 1}]


@pytest.mark.parametrize("any_url", ["in-process", "redis"], indirect=True)
async def test_old_rows_of_the_totals_are_merged_and_no_amount_is_lost(
    connect, any_url, monkeypatch
):
    monkeypatch.setattr(lasting, "MAX_ROWS", 4)
    monkeypatch.setattr(lasting, "KEPT_ROWS", 2)
    _, ledger = connect(any_url)
    for row in ("p|d|busy", "p|d|", "p|d|left|us", "p|deleted|busy", "p|d|busy", "p|new|busy"):
        await ledger.append(counts("totals", **{f"calls|{row}": 1, f"cost|{row}": 0.25}))
        await asyncio.sleep(0.002)
    calls = {"p|d|busy": 2, "p|new|busy": 1, "p|d|": 2, "||": 1}
    assert await ledger.counts("totals") == {
        f"{name}|{row}": count * each
        for row, count in calls.items()
        for name, each in (("calls", 1), ("cost", 0.25))
    }


async def test_totals_stay_bounded_under_ever_new_callers(ledger):
    for start in range(0, 12_000, 400):
        rows = {f"calls|p|d|caller{number}": 1 for number in range(start, start + 400)}
        await ledger.append(counts("totals", **rows))
    totals = await ledger.counts("totals")
    assert len(totals) <= lasting.MAX_ROWS + 1
    assert sum(totals.values()) == 12_000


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


async def test_a_roster_is_not_bounded_by_the_traces(connect, any_url):
    _, ledger = connect(any_url, max_traces=10)
    batch = Batch()
    batch.seen["open"].update(dict.fromkeys(map(str, range(50)), True))
    await ledger.append(batch)
    assert await ledger.headcount("open", 60) == 50
