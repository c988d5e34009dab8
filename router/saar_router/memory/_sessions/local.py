"""Session memory in one process, bounded in count and age."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from saar_router.memory._sessions.contract import CLAIM_SECONDS, SessionWrite, Snapshot
from saar_router.memory._sessions.recent import Recent
from saar_router.policy._session.ownership import succeed
from saar_router.policy.state import Owner, Session

OWNERS_PER_SESSION = 4


@dataclass(slots=True)
class _Entry:
    version: str
    written: Session | None = None
    claimed: Session | None = None
    claimed_until: float = 0.0


def is_later(session: Session | None, other: Session | None) -> bool:
    return session is not None and (other is None or session.last_used > other.last_used)


class LocalMemory:
    """The memory of a router without Redis, and the mirror of one with it."""

    def __init__(
        self, ttl_seconds: float, max_sessions: int, clock: Callable[[], float] = time.time
    ) -> None:
        self._clock = clock
        self._sessions = Recent[_Entry](max_sessions, ttl_seconds)
        self._owners = Recent[Owner](max_sessions * OWNERS_PER_SESSION, ttl_seconds)

    async def read(self, session_key: str | None, owner_keys: Sequence[str]) -> Snapshot:
        now = self._clock()
        owners = {key: owner for key in owner_keys if (owner := self._owners.get(key, now))}
        snapshot = Snapshot(now=now, owners=owners)
        if session_key and (entry := self._sessions.get(session_key, now)):
            snapshot.version = entry.version
            snapshot.session = entry.claimed if now < entry.claimed_until else entry.written
        return snapshot

    def adopt(self, session_key: str | None, snapshot: Snapshot) -> None:
        """Take over what another store answered."""
        now = snapshot.now
        for key, owner in snapshot.owners.items():
            self._owners.put(key, owner, now)
        if not session_key:
            return
        entry = self._sessions.get(session_key, now)
        if snapshot.session is None and not snapshot.version:
            self._sessions.discard(session_key)
        elif entry is None or entry.version != snapshot.version:
            self._sessions.put(session_key, _Entry(snapshot.version, snapshot.session), now)
        elif now >= entry.claimed_until and not is_later(entry.written, snapshot.session):
            entry.written = snapshot.session

    async def claim(self, expected_version: str, claimed: SessionWrite) -> bool:
        now = self._clock()
        entry = self._sessions.get(claimed.key, now) or _Entry("")
        if entry.version != expected_version:
            return False
        opened = _Entry(claimed.version, entry.written, claimed.session, now + CLAIM_SECONDS)
        self._sessions.put(claimed.key, opened, now)
        return True

    async def release(self, session_key: str, version: str) -> None:
        entry = self._sessions.get(session_key, self._clock())
        if entry and entry.version == version:
            entry.claimed, entry.claimed_until = None, 0.0

    async def write(self, session: SessionWrite | None, owners: Mapping[str, Owner]) -> None:
        self.keep(session, owners)

    def write_behind(self, session: SessionWrite | None, owners: Mapping[str, Owner]) -> None:
        self.keep(session, owners)

    def keep(self, session: SessionWrite | None, owners: Mapping[str, Owner]) -> bool:
        """Write, and tell whether the session was stored."""
        now = self._clock()
        for key, owner in owners.items():
            earlier = self._owners.get(key, now) if owner.claimants else None
            self._owners.put(key, succeed(earlier, owner), now)
        if session is None:
            return False
        entry = self._sessions.get(session.key, now)
        if entry and (entry.version != session.version or is_later(entry.written, session.session)):
            return False
        self._sessions.put(session.key, _Entry(session.version, session.session), now)
        return True

    def as_kept(self, owners: Mapping[str, Owner]) -> dict[str, Owner]:
        """These records, with the rivals that this process has seen counted in."""
        now = self._clock()
        return {
            key: succeed(self._owners.get(key, now), owner) if owner.claimants else owner
            for key, owner in owners.items()
        }

    async def close(self) -> None:
        self._sessions.clear()
        self._owners.clear()
