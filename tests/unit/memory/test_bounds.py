from saar_router.memory._sessions.local import LocalMemory
from saar_router.memory._sessions.recent import Recent
from tests.support.records import SMALL, state


async def test_the_least_recently_used_session_gives_way():
    memory = LocalMemory(60, max_sessions=2)
    for key in ("{a}", "{b}"):
        await memory.write(state("small", key=key), {})
    await memory.read("{a}", ())
    await memory.write(state("small", key="{c}"), {})
    kept = [key for key in ("{a}", "{b}", "{c}") if (await memory.read(key, ())).session]
    assert kept == ["{a}", "{c}"]


async def test_owners_are_bounded_too():
    memory = LocalMemory(60, max_sessions=2)
    owners = {f"{{a}}{number}": SMALL for number in range(20)}
    await memory.write(None, owners)
    assert list((await memory.read(None, list(owners))).owners) == list(owners)[-8:]


def test_a_table_shrinks_after_a_peak():
    table = Recent(limit=1000, ttl_seconds=10)
    for number in range(1000):
        table.put(str(number), number, now=0)
    for _ in range(500):
        table.put("steady", 0, now=20)
    assert len(table) == 1
