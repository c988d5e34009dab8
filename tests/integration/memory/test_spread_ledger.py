"""The ledger on a Redis Cluster of three shards."""

import random
from collections import Counter

import pytest

from saar_router.memory._ledger.contract import Batch
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.redis.client import Client
from saar_router.memory.redis.ledger import RedisLedger
from saar_router.memory.redis.url import parse_redis_url
from tests.support.records import counts, eventually, traces


@pytest.fixture
def cluster(redis_cluster):
    for server in redis_cluster.servers:
        server.client.flushall()
    return redis_cluster


@pytest.fixture
async def ledger(connect, cluster):
    return connect(cluster.url, max_traces=100_000)[1]


def turns(numbers):
    batch = traces(numbers, "all")
    for number in numbers:
        batch.counts[f"session:{number}"]["calls"] += 1
        batch.counts["totals"][f"calls|pool|decision|caller{number % 100}"] += 1
        batch.seen["open"][str(number)] = True
    return batch


async def test_each_shard_holds_a_third_of_the_traces_tables_and_members(ledger, cluster):
    for start in range(0, 3000, 30):
        await ledger.append(turns(range(start, start + 30)))
    for server in cluster.servers:
        redis, held = server.client, Counter()
        for key in redis.scan_iter(count=5000):
            held["traces"] += redis.hlen(key) if key.endswith(b"traces") else 0
            held["members"] += redis.zcard(key) if b"roster:" in key else 0
            held["tables"] += b"table:session" in key
        assert dict(held) == pytest.approx(dict.fromkeys(held, 1000), rel=0.1)
    assert sum((await ledger.counts("totals")).values()) == 3000
    assert await ledger.headcount("open", 60) == 3000


@pytest.mark.parametrize("newest_first", [False, True])
async def test_pages_are_whole_however_the_traces_fell(ledger, newest_first):
    numbers = list(range(1500))
    # One part gets a long run of neighbours, and the others a mixture.
    rest = numbers[50:]
    random.Random(1).shuffle(rest)
    await ledger.append(traces(numbers[:50] + rest, "all"))
    found, after = [], None
    while page := await ledger.traces("all", after=after, limit=700, newest_first=newest_first):
        found += map(int, page)
        after = f"{found[-1]:06}"
    assert found == sorted(numbers, reverse=newest_first)


async def test_what_was_stored_in_one_scope_is_read_with_the_rest(ledger, cluster):
    earlier = RedisLedger(Client(parse_redis_url(cluster.url)), 300, 5000, lambda: None)
    await earlier.append(turns(range(400)))
    await earlier.append(counts("habits:v1:agentic", turns=2))
    await earlier.close()
    await ledger.append(turns(range(400, 500)))
    await ledger.append(counts("session:7", calls=1))
    page = await ledger.traces("all", after=None, limit=450, newest_first=False)
    assert list(map(int, page)) == list(range(450))
    assert await ledger.trace("000007") == b"7"
    assert await ledger.counts("session:7") == {"calls": 2}
    assert await ledger.counts("habits:v1:agentic") == {"turns": 2}
    assert sum((await ledger.counts("totals")).values()) == 500


async def test_a_frozen_shard_loses_nothing_and_is_not_read_as_empty(ledger, cluster):
    await ledger.append(turns(range(100)))
    await ledger.counts("totals")
    with cluster.servers[1].frozen():
        for start in range(100, 1000, 100):
            await ledger.append(turns(range(start, start + 100)))
        with pytest.raises(MemoryUnavailable):
            await ledger.counts("totals")

    async def all_counted():
        try:
            await ledger.append(Batch())
            totals = await ledger.counts("totals")
            return sum(totals.values()) == await ledger.headcount("open", 60) == 1000
        except MemoryUnavailable:
            return False

    await eventually(all_counted)
    assert len(await ledger.traces("all", after=None, limit=2000, newest_first=True)) == 1000
