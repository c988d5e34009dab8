"""Carries ratings to the Learned selector of every router.

A window holds one caller's latest ratings of one pool under one decision. The decision's index has
each window's revision, so a router polls one record, and fetches only the windows that changed.
"""

import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec

from saar_router._outcomes.record import Record, claim_of, credited
from saar_router._outcomes.stores.contract import Change, Life, Store
from saar_router.policy._learned.evidence import KEPT_RATINGS, Arm, Evidence, Rating, evidence_of
from saar_router.protocols.digest import digest
from saar_router.resources.decision import SelectorType

# The other selectors choose by the task, so their sessions would mislead.
_TEACHING = (SelectorType.LEARNED, SelectorType.RANDOM, SelectorType.STATIC)
_MOST_WINDOWS = 4096
_WINDOWS_AT_ONCE = 32
_REWEIGH_SECONDS = 3600


class _Subject(NamedTuple):
    decision: str
    caller: str
    pool: str
    model: str

    @property
    def key(self) -> str:
        return f"w{digest(*self)[:16]}"


class _Window(msgspec.Struct):
    subject: _Subject
    revision: int = 0
    ratings: list[tuple[Rating, int]] = []
    """Each with the revision of the session's record that it came from."""


_decode_window = msgspec.json.Decoder(_Window).decode
_decode_index = msgspec.json.Decoder(dict[str, int]).decode


class Lessons:
    def __init__(self, store: Store) -> None:
        self.experience: dict[str, dict[str, dict[Arm, Evidence]]] = {}
        """For `Situation.experience`. What was last read stays in use through an outage."""
        self._store = store
        self._indexes: dict[str, bytes] = {}
        self._revisions: dict[str, int] = {}
        self._reweigh_at = 0.0

    async def teach(self, session: str, record: Record) -> None:
        """After each change to a rated session. Repeating it does no harm."""
        for subject, rating in _lessons(session, record):
            if window := await self._file(subject, session, rating, record.revision):
                self._learn(window)
                await self._announce(window)

    async def refresh(self, decisions: Collection[str]) -> None:
        if time.monotonic() > self._reweigh_at or self.experience.keys() - decisions:
            self._reweigh_at = time.monotonic() + _REWEIGH_SECONDS
            self._indexes, self._revisions = {}, {}
            for name in self.experience.keys() - decisions:
                del self.experience[name]
        for name in decisions:
            self.experience.setdefault(name, {})
        indexes = await self._store.read(list(map(_index_key, decisions))) if decisions else {}
        for key, index in indexes.items():
            if index != self._indexes.get(key):
                await self._fetch(_decode_index(index))
                self._indexes[key] = index

    async def _fetch(self, index: dict[str, int]) -> None:
        changed = [key for key, revision in index.items() if revision > self._revisions.get(key, 0)]
        for start in range(0, len(changed), _WINDOWS_AT_ONCE):
            found = await self._store.read(changed[start : start + _WINDOWS_AT_ONCE])
            for window in found.values():
                self._learn(_decode_window(window))

    def _learn(self, window: _Window) -> None:
        subject = window.subject
        if window.revision > self._revisions.get(subject.key, 0):
            # Only for the decisions that `refresh` follows.
            if (callers := self.experience.get(subject.decision)) is None:
                return
            self._revisions[subject.key] = window.revision
            evidence = evidence_of([rating for rating, _ in window.ratings], time.time())
            callers.setdefault(subject.caller, {})[subject.pool, subject.model] = evidence

    async def _file(
        self, subject: _Subject, session: str, rating: Rating | None, revision: int
    ) -> _Window | None:
        """Without a rating, it takes the session out. None if the window is empty and was so."""
        window = _Window(subject)

        def edit(_: str, stored: bytes) -> Change | None:
            nonlocal window
            window = _decode_window(stored) if stored else _Window(subject)
            own = next((each for each in window.ratings if each[0].session == session), None)
            if (own[1] >= revision) if own else rating is None:
                return None
            kept = [each for each in window.ratings if each is not own]
            window.ratings = sorted([*kept, (rating, revision)] if rating else kept)[-KEPT_RATINGS:]
            # By the clock, so that it also rises past what a store that was emptied once held.
            window.revision = max(window.revision + 1, time.time_ns() // 1_000_000)
            return Change(msgspec.json.encode(window))

        await self._store.edit([subject.key], edit, Life.LESSON)
        return window if window.revision else None

    async def _announce(self, window: _Window) -> None:
        key = window.subject.key

        def edit(_: str, stored: bytes) -> Change | None:
            index = _decode_index(stored) if stored else {}
            if index.pop(key, 0) >= window.revision:
                return None
            latest = [*index.items(), (key, window.revision)][-_MOST_WINDOWS:]
            return Change(msgspec.json.encode(dict(latest)))

        await self._store.edit([_index_key(window.subject.decision)], edit, Life.LESSON)


def _index_key(decision: str) -> str:
    return f"i{digest(decision)[:16]}"


def _lessons(session: str, record: Record) -> Iterator[tuple[_Subject, Rating | None]]:
    """Each decision that served the session learns of its own main pool, and of no other."""
    if record.score is None:
        return
    for decision in {part.decision for part in record.parts if part.selector in _TEACHING}:
        parts = [part for part in record.parts if part.decision == decision]
        main, cost = credited(parts), sum(part.cost for part in parts)
        taught = (main.pool, main.model) if main and main.selector in _TEACHING else None
        rating = Rating(record.started, session, record.score, cost)
        for arm in {(part.pool, part.model) for part in parts if any(claim_of(part))}:
            yield _Subject(decision, record.caller, *arm), rating if arm == taught else None
