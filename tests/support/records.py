"""Shorthand for the tests of memory."""

import asyncio
import time

from saar_router.memory._ledger.contract import Batch, StoredTrace
from saar_router.memory._sessions.contract import SessionWrite
from saar_router.policy.state import Owner, Session

KEY = "{s}session"
CALL = "{s}call"
SMALL = Owner("small")
LARGE = Owner("large")


def state(pool, version="v1", *, at=1.0, key=KEY):
    return SessionWrite(key, version, Session(pool=pool, last_used=at))


def traces(numbers, *indexes, size=0):
    return Batch(
        traces=[StoredTrace(f"{n:06}", str(n).encode().ljust(size), indexes) for n in numbers]
    )


def counts(table, **amounts):
    batch = Batch()
    batch.counts[table].update(amounts)
    return batch


async def eventually(check, seconds=30):
    """Await `check()` until its result is true."""
    deadline = time.monotonic() + seconds
    while not (result := await check()):
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.02)
    return result


async def read_shared(memory, session_key=None, owner_keys=()):
    """The first answer that is not degraded."""

    async def settled():
        snapshot = await memory.read(session_key, owner_keys)
        return not snapshot.degraded and snapshot

    return await eventually(settled)


async def stored(memory, pool):
    """Wait until `memory` finds the session on this pool, and the call's owner."""

    async def found():
        snapshot = await memory.read(KEY, [CALL])
        return snapshot.owners and snapshot.session and snapshot.session.pool == pool

    await eventually(found)
