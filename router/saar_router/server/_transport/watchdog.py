"""Runs beside a request: stops it when the client hangs up, and keeps a silent stream alive."""

import asyncio
from typing import Any

from saar_router.protocols.sse import _keep_alive_for
from saar_router.server._transport.connection import ClientGone, Connection

_KEEP_ALIVES_PER_HOLD = 3


class Watchdog:
    def __init__(
        self, connection: Connection, request: asyncio.Task[Any], hold: float | None
    ) -> None:
        """`hold` is how long a stream's headers wait for its first event; None without a stream."""
        if connection.peer.is_gone:
            raise ClientGone
        connection.peer.on_hang_up = self._hang_up
        self._connection = connection
        self._request = request
        self._loop = loop = request.get_loop()
        self.hung_up = False
        self.keeps_alive = False
        """Set while a streamed request waits for its pool."""
        self.last_sent = loop.time()
        # A timer costs less than a task, and many streams end before it is due.
        self._keeping: asyncio.Handle | asyncio.Task[None] | None = None
        if hold:
            self._keeping = loop.call_later(hold / _KEEP_ALIVES_PER_HOLD, self._start_keeping, hold)

    def stop(self) -> None:
        # The connection's next request may have begun already.
        if self._connection.peer.on_hang_up == self._hang_up:
            self._connection.peer.on_hang_up = None
        if self._keeping:
            self._keeping.cancel()
            # A cancelled task refers back to this object, which would leave both to the collector.
            self._keeping = None

    def _hang_up(self) -> None:
        self.hung_up = True
        self._request.cancel()

    def _start_keeping(self, hold: float) -> None:
        self._keeping = self._loop.create_task(self._keep_alive(hold))

    async def _keep_alive(self, hold: float) -> None:
        interval = hold / _KEEP_ALIVES_PER_HOLD
        while True:
            due = self.last_sent + (interval if self._connection.streaming else hold)
            wait = due - self._loop.time()
            if wait <= 0:
                if self.keeps_alive:
                    await self._connection.stream(_keep_alive_for(self._connection.headers))
                    self.last_sent = self._loop.time()
                wait = interval
            await asyncio.sleep(wait)
