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
        restored = 0
        for start in range(0, len(writes), _ROUND_SIZE):
            lacked = await self._repeat(writes[start : start + _ROUND_SIZE], seen)
            restored += lacked
            if not lacked and writes[start][0] < sure_before:
                break
        return restored

    async def _repeat(self, writes: Sequence[Write], seen: set[str]) -> int:
        replies = []
        for at, session, owners in writes:
            # An earlier record of a call, repeated after its successor, would pass for a rival.
            latest = {key: owner for key, owner in owners.items() if key not in seen}
            seen.update(latest)
            # Without its rivals, such a record could pass for that of another branch's call.
            latest = {key: owner for key, owner in latest.items() if not _is_call_in_session(key)}
            replies.append(
                self._store.start_write(session, latest, at, any_version=True, retried=True)
            )
        lacked = 0
        for reply in await asyncio.gather(*replies, return_exceptions=True):
            # What a dead shard lacks is made up for when it returns, or its replica takes over.
            if not isinstance(reply, BaseException):
                lacked += sum(reply) if isinstance(reply, list) else reply
        return lacked
