"""The writes that Redis has not taken yet."""

import asyncio
from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

from saar_router.memory._sessions.contract import SessionWrite
from saar_router.memory._sessions.local import OWNERS_PER_SESSION
from saar_router.memory.redis.store import RedisStore
from saar_router.policy.state import Owner

V = TypeVar("V")

_ROUND_SIZE = 100


class UnsavedOwner(NamedTuple):
    owner: Owner
    at: float


class Backlog:
    """Holds the latest write of each key. When it is full, the oldest gives way."""

    def __init__(self, store: RedisStore, max_sessions: int) -> None:
        self._store = store
        self._max_sessions = max_sessions
        self.sessions = OrderedDict[str, SessionWrite]()
        self.owners = OrderedDict[str, UnsavedOwner]()
        self.dropped = 0

    def __len__(self) -> int:
        return len(self.sessions) + len(self.owners)

    def add(self, session: SessionWrite | None, owners: Mapping[str, Owner], at: float) -> None:
        self.remove(session, owners)
        self.owners.update({key: UnsavedOwner(owner, at) for key, owner in owners.items()})
        if session:
            self.sessions[session.key] = session
        for table, limit in (
            (self.sessions, self._max_sessions),
            (self.owners, self._max_sessions * OWNERS_PER_SESSION),
        ):
            while len(table) > limit:
                table.popitem(last=False)
                self.dropped += 1

    def remove(self, session: SessionWrite | None, owners: Mapping[str, Owner]) -> None:
        if session:
            self.sessions.pop(session.key, None)
        for key in owners:
            self.owners.pop(key, None)

    async def drain(self) -> None:
        """Write until nothing is left, or until Redis takes none of a round."""
        write = partial(self._store.start_write, any_version=True, retried=True)
        while self:
            # Locks depend on the owners, so they go first.
            owners = list(islice(self.owners.items(), _ROUND_SIZE))
            sessions = list(islice(self.sessions.items(), _ROUND_SIZE))
            outcomes = await asyncio.gather(
                *(write(None, {key: owner}, at) for key, (owner, at) in owners),
                *(write(session, {}, session.session.last_used) for _, session in sessions),
                return_exceptions=True,
            )
            stored = [not isinstance(outcome, BaseException) for outcome in outcomes]
            _settle(self.owners, owners, stored[: len(owners)])
            _settle(self.sessions, sessions, stored[len(owners) :])
            if not any(stored):
                return


def _settle(table: OrderedDict[str, V], sent: list[tuple[str, V]], stored: list[bool]) -> None:
    for (key, value), is_stored in zip(sent, stored, strict=True):
        if table.get(key) is not value:
            continue
        if is_stored:
            del table[key]
        else:
            # One dead shard of a cluster must not hold up the writes for the others.
            table.move_to_end(key)
