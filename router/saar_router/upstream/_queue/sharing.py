"""Trades one pool's news with the other routers, in the background. No turn waits for it."""

import asyncio
import math
import secrets
import time
from contextlib import suppress
from typing import Protocol

import msgspec

from saar_router.policy._admission.peers import News
from saar_router.upstream._calls.pool_queue import PoolQueue

_HEARTBEAT_SECONDS = 1
_SILENT_SECONDS = 5
_IDLE_SECONDS = 0.25
_ALONE_SECONDS = 0.1
"""While no other router uses the pool, the news matters only to one that is about to."""


class Board(Protocol):
    async def trade(
        self, pool: str, cursor: str, news: bytes
    ) -> tuple[str, list[tuple[float, bytes]]] | None:
        """Posts `news`, if any. Gives the next cursor and each later post with its age.

        None when the board is out of reach.
        """

    async def close(self) -> None: ...


class Sharing:
    def __init__(self, board: Board, pool: str, queue: PoolQueue) -> None:
        self._board, self._pool, self._queue = board, pool, queue
        self._name = secrets.token_hex(6)
        self._cursor = ""
        self._whole_at = self._told_at = -math.inf
        self._told_waiting = 0

    async def run(self) -> None:
        while True:
            await self.trade()
            await asyncio.sleep(self._pause())

    def _pause(self) -> float:
        if self._queue.admission.peers:
            return self._queue.tick_seconds
        is_active = time.monotonic() - self._told_at < _SILENT_SECONDS
        return max(_ALONE_SECONDS, self._queue.tick_seconds) if is_active else _IDLE_SECONDS

    async def trade(self) -> None:
        admission = self._queue.admission
        traded = await self._board.trade(self._pool, self._cursor, self._own_news())
        now = time.monotonic()
        if traded is None:
            self._whole_at = -math.inf
        else:
            self._cursor, posts = traded
            for age, post in posts:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    news = msgspec.msgpack.decode(post, type=News)
                    if news.router != self._name:
                        admission.hear(news, now - age, now)
        admission.peers.forget(now - _SILENT_SECONDS, now)
        self._queue.advance()

    def _own_news(self) -> bytes:
        now = time.monotonic()
        is_due = now - self._whole_at >= _HEARTBEAT_SECONDS
        if is_due:
            self._whole_at = now
        news = self._queue.admission.tell(self._name, now, whole=is_due)
        has_changed = (
            news.started or news.ended or news.places or news.waiting != self._told_waiting
        )
        self._told_waiting = news.waiting
        # An idle router's heartbeats would push the history that a new router needs off the board.
        if not has_changed and not (is_due and news.waiting):
            return b""
        self._told_at = now
        return msgspec.msgpack.encode(news)
