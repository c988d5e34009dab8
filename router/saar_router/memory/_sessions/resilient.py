"""Redis as the request path uses it: whatever Redis does, every call gets an answer."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from saar_router._frames import drop_frames
from saar_router.memory._sessions.backlog import Backlog
from saar_router.memory._sessions.contract import MemoryUnavailable, SessionWrite, Snapshot
from saar_router.memory._sessions.journal import Journal
from saar_router.memory._sessions.local import LocalMemory, is_later
from saar_router.memory._sessions.recent import Recent
from saar_router.memory.redis.store import RedisStore
from saar_router.policy.state import Owner

log = logging.getLogger(__name__)

SETTLING_SECONDS = 2.0
"""For this long after a fault, the latest record may still be in another router's backlog."""

_RESTORING_SECONDS = 1.0
"""For this long after a reconnection, other routers may still be repeating their writes."""

_RETRY_SECONDS = 0.2
_CLOSING_SECONDS = 5


class ResilientMemory:
    def __init__(
        self, store: RedisStore, ttl_seconds: float, max_sessions: int, on_error: Callable[[], None]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._store = store
        self._on_error = on_error
        self._clock_offset = time.time() - time.monotonic()
        self._mirror = LocalMemory(ttl_seconds, max_sessions, self._now)
        self._backlog = Backlog(store, max_sessions)
        # Sessions that were last decided from the mirror, under a version that Redis may not know.
        self._detached = Recent[bool](max_sessions, ttl_seconds)
        self._writing: set[asyncio.Future[Any]] = set()
        self._outage: asyncio.Task[None] | None = None
        self._failed_at = 0.0
        self._journal = Journal(store, max_sessions, ttl_seconds)
        self._unsure_since: float | None = None
        """When the first write failed that no replay of the journal has followed yet."""
        self._restorer = self._loop.create_task(self._restore())

    async def read(self, session_key: str | None, owner_keys: Sequence[str]) -> Snapshot:
        if not session_key and not owner_keys:
            return Snapshot(now=self._now())
        try:
            snapshot = await self._store.read(session_key, owner_keys)
            since_reconnection = self._store.client.seconds_since_reconnection()
            if since_reconnection < _RESTORING_SECONDS and len(snapshot.owners) < len(owner_keys):
                await asyncio.sleep(_RESTORING_SECONDS - since_reconnection)
                snapshot = await self._store.read(session_key, owner_keys)
                since_reconnection = self._store.client.seconds_since_reconnection()
        except MemoryUnavailable as error:
            self._note_failure(error)
            snapshot = await self._mirror.read(session_key, owner_keys)
            snapshot.degraded = True
            if session_key:
                self._detached.put(session_key, True, snapshot.now)
            return snapshot
        if snapshot.degraded:
            self._note_failure(MemoryUnavailable("some of a turn's records could not be read"))
        self._clock_offset = snapshot.now - time.monotonic()
        if missing := [key for key in owner_keys if key not in snapshot.owners]:
            # Redis may have restarted empty, or failed over to a replica that lagged.
            snapshot.owners = {**snapshot.owners, **(await self._mirror.read(None, missing)).owners}
        if self._backlog.owners:
            unsaved = {
                key: held.owner for key in owner_keys if (held := self._backlog.owners.get(key))
            }
            snapshot.owners = {**snapshot.owners, **unsaved}
        if session_key and (
            session_key in self._backlog.sessions or self._is_detached(session_key)
        ):
            await self._reconcile(session_key, snapshot)
        self._mirror.adopt(session_key, snapshot)
        if owner_keys:
            snapshot.degraded |= self._store.client.seconds_since_trouble() < SETTLING_SECONDS
        snapshot.intact_since = max(0, snapshot.now - since_reconnection)
        return snapshot

    async def claim(self, expected_version: str, claimed: SessionWrite) -> bool:
        if not self._is_detached(claimed.key):
            try:
                won = await self._store.claim(expected_version, claimed)
            except MemoryUnavailable as error:
                self._note_failure(error)
                self._detached.put(claimed.key, True, self._now())
            else:
                if won:
                    await self._mirror.claim(expected_version, claimed)
                return won
        return await self._mirror.claim(expected_version, claimed)

    async def release(self, session_key: str, version: str) -> None:
        await self._mirror.release(session_key, version)
        try:
            await self._store.release(session_key, version)
        except MemoryUnavailable as error:
            self._note_failure(error)

    async def write(self, session: SessionWrite | None, owners: Mapping[str, Owner]) -> None:
        # The write must outlive a request that is cancelled, or its failure would go unseen.
        finished = self._loop.create_future()
        self._start_write(session, owners, finished)
        await finished

    def write_behind(self, session: SessionWrite | None, owners: Mapping[str, Owner]) -> None:
        self._start_write(session, owners, None)

    async def close(self) -> None:
        self._restorer.cancel()
        if self._writing:
            await asyncio.wait(self._writing)
        if self._outage:
            self._outage.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._backlog.drain(), _CLOSING_SECONDS)
        if self._backlog:
            log.warning("Stopping with %d records that Redis never took", len(self._backlog))
        await self._store.close()

    def _now(self) -> float:
        """Redis's clock, carried forward from its last reply."""
        return time.monotonic() + self._clock_offset

    def _is_detached(self, session_key: str) -> bool:
        return bool(self._detached and self._detached.get(session_key, self._now()))

    async def _reconcile(self, session_key: str, shared: Snapshot) -> None:
        own = await self._mirror.read(session_key, ())
        if is_later(own.session, shared.session):
            shared.session, shared.version = own.session, own.version
            self._detached.put(session_key, True, shared.now)
        else:
            self._detached.discard(session_key)

    def _start_write(
        self,
        session: SessionWrite | None,
        owners: Mapping[str, Owner],
        finished: asyncio.Future[None] | None,
    ) -> None:
        # A state that lost a race even within this process is not worth a second try.
        latest = session if self._mirror.keep(session, owners) else None
        if self._outage:
            self._backlog.remove(latest, owners)
        any_version = latest is not None and self._is_detached(latest.key)
        now = self._now()
        self._journal.writes.append((now, latest, self._mirror.as_kept(owners)))
        writing = self._store.start_write(session, owners, now, any_version=any_version)
        self._writing.add(writing)
        writing.add_done_callback(partial(self._after_write, latest, owners, now, finished))

    def _after_write(
        self,
        session: SessionWrite | None,
        owners: Mapping[str, Owner],
        at: float,
        finished: asyncio.Future[None] | None,
        writing: asyncio.Future[Any],
    ) -> None:
        self._writing.discard(writing)
        if error := writing.exception():
            self._backlog.add(session, self._mirror.as_kept(owners), at)
            self._note_failure(error)
        if finished and not finished.done():
            finished.set_result(None)

    def _note_failure(self, error: BaseException) -> None:
        drop_frames(error)
        self._on_error()
        self._failed_at = time.monotonic()
        self._unsure_since = self._unsure_since or self._now()
        if self._outage is None:
            log.warning("Redis is unavailable, so this router relies on what it knows: %s", error)
            self._outage = asyncio.create_task(self._recover())

    async def _restore(self) -> None:
        while True:
            await self._store.client.next_reconnection()
            now, failed_at, self._unsure_since = self._now(), self._unsure_since, None
            sure_before = (failed_at or now) - SETTLING_SECONDS
            if restored := await self._journal.replay(now, sure_before):
                log.warning("Redis lacked %d records, which this router wrote again", restored)

    async def _recover(self) -> None:
        began = time.monotonic()
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            await self._backlog.drain()
            with suppress(MemoryUnavailable):
                await self._store.read(None, ())
                if not self._backlog and time.monotonic() - self._failed_at > SETTLING_SECONDS:
                    break
        log.warning(
            "Redis is back after %.0f s; %d records were dropped for lack of room",
            time.monotonic() - began,
            self._backlog.dropped,
        )
        self._outage, self._backlog.dropped = None, 0
