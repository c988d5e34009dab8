"""Measures one pool's need in one process, from its own turns and the other routers' news.

`News` is stored in Redis as it stands here, so a new field needs a default.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from statistics import fmean
from typing import NamedTuple

import msgspec

from saar_router.policy._admission.occupancy import Reading
from saar_router.policy._scaling.live_sessions import MOST_SESSIONS, LiveSessions
from saar_router.policy._scaling.need import Need

LIVE_SECONDS = 600
"""How long a session counts after its last reply."""
SILENT_SECONDS = 5
"""After this long without news, another router's turns count as ended."""
_MEAN_SECONDS = 10
_STUCK_SECONDS = 30


class Sighting(msgspec.Struct, frozen=True, array_like=True, gc=False):
    session: bytes
    tokens: int
    age: float
    """Not a time, since the routers' clocks differ."""
    is_end: bool


class News(msgspec.Struct, omit_defaults=True):
    sightings: list[Sighting] = []
    turns: int = 0
    loose_tokens: int = 0
    """Of the turns that have no session."""
    idle_seconds: float = 0


@dataclass(slots=True, eq=False)
class OpenTurn:
    session: bytes
    tokens: int
    seen_at: float


class _Look(NamedTuple):
    at: float
    turns: int
    waiting: int


def waiting_turns(readings: Sequence[Reading], queued: int) -> int:
    """Those that another replica would help. A backlog on only some engines would stay there."""
    backlogs = [reading.waiting for reading in readings]
    return queued + (sum(backlogs) if all(backlogs) else 0)


class Meter:
    def __init__(self, now: float, *, is_shared: bool = False) -> None:
        self.live_seconds: float = LIVE_SECONDS
        self.replica_slots = 0
        self._replica_tokens = self._ready_replicas = 0
        self._is_shared = is_shared
        self._began_at = now
        self._wanted_at = self._untold_at = -math.inf
        self._sessions = LiveSessions()
        self._open: set[OpenTurn] = set()
        self._peers: dict[str, tuple[float, News]] = {}
        self._untold: deque[tuple[bytes, int, float, bool]] = deque(maxlen=MOST_SESSIONS)
        self._looks: deque[_Look] = deque()

    def open(self, session: str, tokens: int, now: float) -> OpenTurn:
        """A turn has begun to run on the pool, to wait for it, or to run elsewhere in its place."""
        key = blake2b(session.encode(), digest_size=8).digest() if session else b""
        turn = OpenTurn(key, tokens, now)
        self._open.add(turn)
        self._see(turn, now, is_end=False)
        return turn

    def close(self, turn: OpenTurn, now: float) -> None:
        self._open.discard(turn)
        self._see(turn, now, is_end=True)

    def touch(self, now: float) -> None:
        """Something wants the pool to be up."""
        self._wanted_at = self._untold_at = now

    def _see(self, turn: OpenTurn, now: float, *, is_end: bool) -> None:
        self.touch(now)
        turn.seen_at = now
        if turn.session:
            self._sessions.see(turn.session, turn.tokens, now, is_end=is_end)
            if self._is_shared:
                self._untold.append((turn.session, turn.tokens, now, is_end))

    def measure(self, ready_replicas: int, readings: Sequence[Reading]) -> None:
        """The size outlasts the replicas, so that a pool can wake with as many as it needs."""
        self._ready_replicas = ready_replicas
        self._replica_tokens = min((r.capacity for r in readings), default=self._replica_tokens)

    def look(self, waiting: int, now: float) -> None:
        """The host calls this every second or so, with `waiting_turns`."""
        for turn in self._open:
            if now - turn.seen_at > self.live_seconds / 3:
                self._see(turn, now, is_end=False)
        if self._open:
            self.touch(now)
        self._sessions.lapse(self.live_seconds, now)
        self._peers = {n: p for n, p in self._peers.items() if now - p[0] < SILENT_SECONDS}
        turns = len(self._open) + sum(news.turns for _, news in self._peers.values())
        self._looks.append(_Look(now, turns, waiting if self._ready_replicas else 0))
        while len(self._looks) > 1 and self._looks[1].at <= now - _STUCK_SECONDS:
            self._looks.popleft()

    def tell(self, now: float) -> News | None:
        """What has happened here since `told`."""
        if self._untold_at == -math.inf:
            return None
        return News(
            [Sighting(key, tokens, now - at, is_end) for key, tokens, at, is_end in self._untold],
            len(self._open),
            self._loose_tokens(),
            now - self._untold_at,
        )

    def told(self, until: float) -> None:
        while self._untold and self._untold[0][2] < until:
            self._untold.popleft()
        if self._untold_at < until:
            self._untold_at = -math.inf

    def hear(self, router: str, news: News, sent_at: float) -> None:
        self._wanted_at = max(self._wanted_at, sent_at - news.idle_seconds)
        self._peers[router] = sent_at, news
        for each in news.sightings:
            self._sessions.see(each.session, each.tokens, sent_at - each.age, is_end=each.is_end)
        self._sessions.lapse(self.live_seconds, sent_at)

    def _loose_tokens(self) -> int:
        return sum(turn.tokens for turn in self._open if not turn.session)

    def need(self, now: float, *, is_partial: bool = False) -> Need:
        looks = self._looks or [_Look(now, 0, 0)]
        latest = [look.turns for look in looks if look.at > looks[-1].at - _MEAN_SECONDS]
        has_looked_long = looks[-1].at - looks[0].at >= _STUCK_SECONDS
        loose = self._loose_tokens() + sum(news.loose_tokens for _, news in self._peers.values())
        since = self._began_at if self._wanted_at == -math.inf else self._wanted_at
        return Need(
            sessions=len(self._sessions),
            tokens=self._sessions.tokens + loose,
            turns=fmean(latest),
            stuck_turns=min(look.waiting for look in looks) if has_looked_long else 0,
            idle_seconds=0 if self._open else now - since,
            is_wanted=bool(self._open) or now - self._wanted_at < self.live_seconds,
            ready_replicas=self._ready_replicas,
            replica_tokens=self._replica_tokens,
            replica_slots=self.replica_slots,
            is_partial=is_partial,
        )
