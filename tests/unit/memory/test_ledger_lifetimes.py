from unittest.mock import Mock

from hypothesis import given
from hypothesis import strategies as st

from saar_router.memory._ledger.contract import Batch, RosterLimits, StoredTrace
from saar_router.memory._ledger.local import LocalLedger
from saar_router.memory._ledger.traces import Traces


def seen(*members):
    batch = Batch()
    batch.seen["chains"].update(dict.fromkeys(members, True))
    return batch


async def test_a_member_counts_for_an_idle_timeout_of_hours():
    clock = Mock(return_value=0)
    ledger = LocalLedger(60, 10, clock)
    await ledger.append(seen("idle"))
    clock.return_value = 7000
    assert await ledger.headcount("chains", 7200) == 1
    await ledger.append(seen("busy"))
    assert [await ledger.headcount("chains", within) for within in (300, 7200)] == [1, 2]


async def test_a_roster_is_bounded_in_count_and_age():
    clock = Mock(return_value=0)
    ledger = LocalLedger(60, 10, clock, rosters=RosterLimits(seconds=100, members=3))
    await ledger.append(seen(*"abcde"))
    assert await ledger.headcount("chains", 1000) == 3
    for clock.return_value in (60, 120):
        await ledger.append(seen("f"))
    assert await ledger.headcount("chains", 1000) == 1


@given(st.permutations(range(40)), st.integers(1, 12))
def test_indexes_list_the_kept_traces_and_stay_in_proportion(arrivals, most):
    store = Traces(60, most, lambda: 0)
    added = []
    for number in arrivals:
        added.append(StoredTrace(f"{number:02}", b"%d" % number, ("all", f"session{number % 7}")))
        store.add(added[-1:])
        for index in ("all", "session0"):
            kept = [trace.data for trace in sorted(added[-most:]) if index in trace.indexes]
            assert store.page(index, None, 100, newest_first=False) == kept
        assert sum(map(len, store._indexes.values())) <= 4 * most
