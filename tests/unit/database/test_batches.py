import asyncio
from collections import Counter
from contextlib import suppress
from operator import add

from hypothesis import given, settings
from hypothesis import strategies as st

from saar_router._database.batches import BatchWriter
from saar_router._database.errors import DatabaseUnavailable


class Store:
    """Takes each number once, and fails in the way that it is told to."""

    def __init__(self):
        self.rows, self.last, self.fault = Counter(), 0, None

    async def send(self, number, rows):
        if self.fault == "down":
            raise DatabaseUnavailable
        if number > self.last:
            if "poison" in rows:
                raise OverflowError
            self.last = number
            self.rows.update(rows)
        if self.fault == "reply lost":
            raise DatabaseUnavailable


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["a", "b", "c", "poison", "down", "reply lost", None])))
def test_whatever_fails_each_entry_counts_once(steps):
    async def play():
        for step in [*steps, None]:
            if step in ("a", "b", "c", "poison"):
                writer.add(step, 1)
            else:
                store.fault = step
                with suppress(DatabaseUnavailable):
                    await writer.flush()

    store = Store()
    writer = BatchWriter("test", store.send, add)
    asyncio.run(play())

    assert store.rows == Counter(step for step in steps if step in ("a", "b", "c"))
    assert (writer.backlog, bool(writer.lost)) == (0, "poison" in steps)


async def test_a_full_backlog_still_adds_to_its_rows_and_counts_what_it_loses(caplog):
    store = Store()
    writer = BatchWriter("test", store.send, add, max_backlog=2500)
    for key in [*range(2503), 0]:
        writer.add(key, 1)

    assert list(writer.readings().values()) == [2500, 3]
    assert "the backlog is full" in caplog.text
    await writer.flush()
    assert (len(store.rows), store.rows[0], store.last) == (2500, 2, 3)
