"""The sessions that have lately wanted one pool, each counted once whichever routers saw it."""

from collections import OrderedDict, deque

import msgspec

MOST_SESSIONS = 50_000
_MEMORY = 1 - 1 / 64
_RETURN_SECONDS = 60
"""How long a first turn is watched for a second, to learn how many have one."""


class _Session(msgspec.Struct, gc=False):
    tokens: int
    seen_at: float
    has_paused: bool
    """A turn of it has ended."""
    has_returned: bool
    """Another began after that."""

    @property
    def may_be_over(self) -> bool:
        return self.has_paused and not self.has_returned


class LiveSessions:
    def __init__(self) -> None:
        self._sessions: OrderedDict[bytes, _Session] = OrderedDict()
        self._tokens = self._doubtful_tokens = 0
        self._returning_share = 1.0
        self._first_pauses: deque[tuple[bytes, float]] = deque(maxlen=MOST_SESSIONS)

    def __len__(self) -> int:
        return len(self._sessions)

    @property
    def tokens(self) -> int:
        """A session of one turn counts as much as such sessions have lately gone on.

        Otherwise a stream of single questions, each with an id of its own, would fill any pool.
        """
        return self._tokens - round(self._doubtful_tokens * (1 - self._returning_share))

    def see(self, key: bytes, tokens: int, at: float, *, is_end: bool) -> None:
        """Routers hear of each other late, so an older sighting may follow a newer one."""
        had_paused = False
        if seen := self._sessions.pop(key, None):
            self._count(seen, -1)
            had_paused = seen.has_paused
            if seen.seen_at <= at:
                seen.tokens, seen.seen_at = tokens, at
                seen.has_returned |= had_paused
            else:
                seen.has_returned |= is_end
            seen.has_paused |= is_end
        else:
            seen = _Session(tokens, at, has_paused=is_end, has_returned=False)
        if is_end and not had_paused:
            self._first_pauses.append((key, at))
        self._sessions[key] = seen
        self._count(seen, 1)
        if len(self._sessions) > MOST_SESSIONS:
            self._drop_idlest()

    def lapse(self, live_seconds: float, now: float) -> None:
        while self._first_pauses and self._first_pauses[0][1] < now - _RETURN_SECONDS:
            if session := self._sessions.get(self._first_pauses.popleft()[0]):
                self._returning_share *= _MEMORY
                self._returning_share += (1 - _MEMORY) * session.has_returned
        while self._sessions and next(iter(self._sessions.values())).seen_at < now - live_seconds:
            self._drop_idlest()

    def _drop_idlest(self) -> None:
        self._count(self._sessions.popitem(last=False)[1], -1)

    def _count(self, session: _Session, sign: int) -> None:
        self._tokens += sign * session.tokens
        self._doubtful_tokens += sign * session.tokens * session.may_be_over
