"""A router's latest writes, which it repeats for a Redis that may have lost them."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence

from saar_router.memory._sessions.contract import SessionWrite
from saar_router.memory._sessions.keys import _is_call_in_session
from saar_router.memory.redis.store import RedisStore
from saar_router.policy.state import Owner

MOST_WRITES = 20_000
_ROUND_SIZE = 100
# A cluster's shard refuses all commands for the first two seconds after its restart.
_MOST_PAUSES = 50
_PAUSE_SECONDS = 0.2

Write = tuple[float, SessionWrite | None, Mapping[str, Owner]]


class Journal:
    def __init__(self, store: RedisStore, max_sessions: int, ttl_seconds: float) -> None:
        self._store = store
        self._ttl = ttl_seconds
        self.writes = deque[Write](maxlen=min(max_sessions, MOST_WRITES))

    async def replay(self, now: float, sure_before: float) -> int:
        """Newest first, since open tool loops need those. Returns how many owners Redis lacked.

        A Redis loses the end of its history or all of it. So the replay stops at a round that
        Redis had whole, among the writes that it took for sure: those before `sure_before`.
        """
        writes = [write for write in reversed(self.writes) if write[0] > now - self._ttl]
        seen: set[str] = set()
        restored = pauses = 0
        for start in range(0, len(writes), _ROUND_SIZE):
            unsent = [_latest_of(write, seen) for write in writes[start : start + _ROUND_SIZE]]
            lacked, unsent = await self._repeat(unsent)
            # What a dead shard lacks is made up for when it returns, or its replica takes over.
            while unsent and pauses < _MOST_PAUSES:
                await asyncio.sleep(_PAUSE_SECONDS)
                more, unsent = await self._repeat(unsent)
                lacked, pauses = lacked + more, pauses + 1
            restored += lacked
            if not lacked and writes[start][0] < sure_before:
                break
        return restored

    async def _repeat(self, writes: Sequence[Write]) -> tuple[int, list[Write]]:
        """How many owners Redis lacked, and the writes that it refused."""
        outcomes = await asyncio.gather(*map(self._write, writes), return_exceptions=True)
        refused = [w for w, n in zip(writes, outcomes, strict=True) if not isinstance(n, int)]
        return sum(n for n in outcomes if isinstance(n, int)), refused

    async def _write(self, write: Write) -> int:
        at, session, owners = write
        reply = await self._store.start_write(None, owners, at, retried=True)
        lacked: int = sum(reply) if isinstance(reply, list) else reply
        # If Redis had this write, a session under another version has won a race against it.
        await self._store.start_write(session, {}, at, any_version=lacked > 0, retried=True)
        return lacked


def _latest_of(write: Write, seen: set[str]) -> Write:
    """An earlier record of a call, repeated after its successor, would pass for a rival.

    One without a place could, without its rivals, pass for that of another branch's call.
    """
    at, session, owners = write
    wanted = [key for key in owners if key not in seen and not _is_call_in_session(key)]
    seen.update(wanted)
    return at, session, {key: owners[key] for key in wanted}
