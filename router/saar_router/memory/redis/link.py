"""One connection to one Redis node, shared by all requests, with its deadline and breaker.

This and the cluster routing in `client` are written by hand because redis-py's client takes a
connection from a pool for each command, which under load costs four to six times the CPU
(`benchmarks/memory.py`). Here the commands of one pass of the event loop leave in one packet, and
replies are handed out in order by a task that no request can cancel. So a request that gives up
never leaves its reply to the next one.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ReadOnlyError, RedisError, ResponseError

from saar_router.memory._sessions.contract import MemoryUnavailable

DEADLINE_SECONDS = 0.75
# The deadline is counted in timer ticks. The loop polls its sockets between any two, so time that
# this process spends busy or suspended is not held against Redis.
_TICK_SECONDS = 0.05
_DEADLINE_TICKS = round(DEADLINE_SECONDS / _TICK_SECONDS)
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.5


@dataclass(slots=True)
class Command:
    """Safe to repeat: it is sent again when the connection breaks before its reply."""

    packed: bytes
    reply: asyncio.Future[Any]
    redirects: int = 0
    tick: int = 0

    def fail(self, reason: str) -> None:
        if not self.reply.done():
            self.reply.set_exception(MemoryUnavailable(reason))


class Link:
    def __init__(
        self,
        dial: Callable[[], Awaitable[AbstractConnection]],
        on_refusal: Callable[["Link", Command, ResponseError], None],
        on_reconnection: Callable[[], None] = lambda: None,
    ) -> None:
        self.fault: str | None = None
        """Why the breaker is open. Commands fail at once until a new connection answers."""
        self.recovered_at = self.reconnected_at = -math.inf
        self._dial = dial
        self._on_refusal = on_refusal
        self._on_reconnection = on_reconnection
        self._loop = asyncio.get_running_loop()
        self._unsent: list[bytes] = []
        self._unanswered = deque[Command]()
        self._has_unsent = asyncio.Event()
        self._ticks = 0
        self._timer: asyncio.TimerHandle | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._pumps: list[asyncio.Task[None]] = []

    def send(self, command: Command) -> None:
        if self.fault:
            command.fail(self.fault)
            return
        command.tick = self._ticks
        self._unanswered.append(command)
        self._unsent.append(command.packed)
        self._has_unsent.set()
        if self._timer is None:
            self._timer = self._loop.call_later(_TICK_SECONDS, self._tick)
            self._keeper = self._keeper or self._loop.create_task(self._keep_connected())

    def reconnect(self) -> None:
        """Dial again, and take the unanswered commands along."""
        for pump in self._pumps:
            pump.cancel()

    async def close(self) -> None:
        self._trip("the connection is closed")
        if self._keeper:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])

    def _trip(self, reason: str) -> None:
        self.fault = reason
        self.reconnect()
        self._unsent.clear()
        while self._unanswered:
            self._unanswered.popleft().fail(reason)

    def _tick(self) -> None:
        self._ticks += 1
        if self._unanswered and self._ticks - self._unanswered[0].tick > _DEADLINE_TICKS:
            self._trip(f"no reply within {DEADLINE_SECONDS} s")
        self._timer = self._loop.call_later(_TICK_SECONDS, self._tick) if self._unanswered else None

    async def _keep_connected(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        for attempt in count():
            try:
                connection = await self._dial()
            except (RedisError, OSError, ValueError) as error:
                self._trip(str(error) or "no reply to a new connection")
            else:
                connected_at = time.monotonic()
                if attempt:
                    self.reconnected_at = connected_at
                    self._on_reconnection()
                if self.fault:
                    self.fault, self.recovered_at = None, connected_at
                await self._serve(connection)
                if not self.fault or time.monotonic() - connected_at > _LONGEST_PAUSE_SECONDS:
                    pause = _FIRST_PAUSE_SECONDS
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _serve(self, connection: AbstractConnection) -> None:
        self._unsent = [command.packed for command in self._unanswered]
        self._pumps = [
            self._loop.create_task(self._send_commands(connection)),
            self._loop.create_task(self._deliver_replies(connection)),
        ]
        try:
            await asyncio.wait(self._pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.reconnect()
            await asyncio.gather(*self._pumps, return_exceptions=True)
            await connection.disconnect(nowait=True)

    async def _send_commands(self, connection: AbstractConnection) -> None:
        # redis-py would quietly open a new connection in place of a broken one.
        while connection.is_connected:
            if self._unsent:
                packed, self._unsent = b"".join(self._unsent), []
                await connection.send_packed_command(packed, check_health=False)
            else:
                self._has_unsent.clear()
                await self._has_unsent.wait()

    async def _deliver_replies(self, connection: AbstractConnection) -> None:
        while True:
            try:
                reply = await connection.read_response()
            except ResponseError as error:
                # Redis 6 buries a script's error code in the message.
                if isinstance(error, ReadOnlyError) or "-READONLY" in str(error):
                    self._trip("the server is a read-only replica")
                    return
                self._on_refusal(self, self._unanswered.popleft(), error)
            else:
                waiter = self._unanswered.popleft().reply
                if not waiter.done():
                    waiter.set_result(reply)
