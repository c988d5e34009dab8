"""The way of a begun stream's ordinary pieces: from the pool's socket straight to the client's.

Nearly all of a stream goes this way, inside the callback that read it. Waking the turn's task and
going through ASGI would cost as much again as the read and the write.
"""

import asyncio

from saar_router.protocols.passage import Passage
from saar_router.server._transport.connection import Peer
from saar_router.server._transport.watchdog import Watchdog
from saar_router.upstream._http.response import PoolResponse

_RENEWALS_PER_DEADLINE = 10


class Shortcut:
    def __init__(
        self,
        passage: Passage,
        peer: Peer,
        watchdog: Watchdog,
        deadline: asyncio.Timeout,
        idle_seconds: float,
    ) -> None:
        self._passage = passage
        self._reply = passage.reply
        self._peer = peer
        self._watchdog = watchdog
        self._deadline = deadline
        self._idle_seconds = idle_seconds
        self._now = asyncio.get_running_loop().time
        self._renew_at = 0.0
        self._unrecorded = 0
        self._kept = b""

    async def follow(self, response: PoolResponse) -> bytes:
        """Returns, unsent, the first events that the turn must act on or wait with."""
        self._unrecorded = len(self._reply.unrecorded)
        await response.feed_to(self._take)
        return self._kept

    def renew_deadline(self, chunk: bytes) -> None:
        """Doing so for every chunk would cost more than relaying the chunk."""
        if (now := self._now()) >= self._renew_at and not _is_comment(chunk):
            self._renew_at = now + self._idle_seconds / _RENEWALS_PER_DEADLINE
            self._deadline.reschedule(self._renew_at + self._idle_seconds)

    def _take(self, chunk: bytes) -> bool:
        events = self._passage.feed(chunk) if chunk else self._passage.close()
        if (now := self._now()) >= self._renew_at:
            self.renew_deadline(chunk)
        reply = self._reply
        if not reply.ended and len(reply.unrecorded) == self._unrecorded:
            if not events:
                return True
            if self._peer.send_now(events):
                self._watchdog.last_sent = now
                return True
        self._kept = events
        return False


def _is_comment(chunk: bytes) -> bool:
    return chunk.startswith(b":") and b"data:" not in chunk
