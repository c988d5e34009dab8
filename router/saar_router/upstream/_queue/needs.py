"""Keeps each pool's meter told of the pool's replicas, and of the other routers."""

import asyncio
import math
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from saar_router.policy._admission.occupancy import Reading
from saar_router.policy._scaling.meter import LIVE_SECONDS, Meter, News, waiting_turns
from saar_router.policy._scaling.need import Need, wanted_replicas
from saar_router.policy.state import Pool
from saar_router.upstream._calls.dispatcher import Dispatcher
from saar_router.upstream._queue.sharing import Board

_BOARD = "/needs"
"""No pool can have this name. One board serves all pools, so that a look is one call to Redis."""
_LOOK_SECONDS = 0.5
_POST_SECONDS = 1
_STALE_SECONDS = 3
_SHORTEST_LIVE_SECONDS = 3
"""A wish must last until the operator has asked."""


class _Post(msgspec.Struct):
    router: str
    pools: dict[str, News]


def is_metered(pool: Pool) -> bool:
    return bool(pool.spec.vllm or pool.spec.queue) and not pool.spec.adapter


class Needs:
    def __init__(self, dispatcher: Dispatcher, board: Board | None) -> None:
        self._dispatcher, self._board = dispatcher, board
        self._meters: dict[str, Meter] = {}
        self._readings: dict[str, dict[str, Reading | None]] = {}
        self._name = secrets.token_hex(6)
        self._cursor = ""
        self._posted_at = -math.inf
        self._traded_at = -math.inf

    def of_pools(self) -> dict[str, Need]:
        now = time.monotonic()
        is_partial = bool(self._board) and now - self._traded_at > _STALE_SECONDS
        return {
            name: meter.need(now, is_partial=is_partial) for name, meter in self._meters.items()
        }

    def readings(self) -> dict[tuple[str, ...], float]:
        """For the metrics."""
        return {
            ("pool_wanted_replicas", name): wanted_replicas(need).replicas
            for name, need in self.of_pools().items()
        }

    def follow(self, pools: Mapping[str, Pool]) -> None:
        now, before = time.monotonic(), self._meters
        self._meters = {
            name: before.get(name) or Meter(now, is_shared=self._board is not None)
            for name, pool in pools.items()
            if is_metered(pool)
        }
        for name, meter in self._meters.items():
            spec = pools[name].spec
            idle = spec.autoscaling.idle_seconds if spec.autoscaling else LIVE_SECONDS
            meter.live_seconds = max(_SHORTEST_LIVE_SECONDS, min(LIVE_SECONDS, idle))
            meter.replica_slots = spec.max_concurrent_requests or 0
        self._readings = {
            name: {r.id: self._readings.get(name, {}).get(r.id) for r in pools[name].replicas}
            for name in self._meters
        }
        self._dispatcher.meters.clear()
        self._dispatcher.meters.update(self._meters)

    def measure(self, pool: str, replica: str, reading: Reading | None) -> None:
        self._readings[pool][replica] = reading

    def reading_of(self, pool: str, replica: str) -> Reading | None:
        return self._readings.get(pool, {}).get(replica)

    async def run(self) -> None:
        while True:
            await self.trade()
            now = time.monotonic()
            for name, meter in self._meters.items():
                self._look(self._dispatcher.fleet.pools[name], meter, now)
            await asyncio.sleep(_LOOK_SECONDS)

    def _look(self, pool: Pool, meter: Meter, now: float) -> None:
        ready = [r for r in pool.replicas if r.healthy and not r.draining]
        readings = [each for r in ready if (each := self._readings[pool.name].get(r.id))]
        queue = self._dispatcher.queues.get(pool.name)
        queued = len(queue.admission.line) + queue.admission.peers.waiting if queue else 0
        adapters = self._dispatcher.fleet.adapters.get(pool.name, ())
        if any(not each.replicas and not each.load_failed for each in adapters):
            queued = 0  # Turns wait for an adapter to load, which another replica would not hasten.
        meter.measure(len(ready), readings)
        meter.look(waiting_turns(readings, queued), now)

    async def trade(self) -> None:
        if not self._board or not self._meters:
            return
        began, meters = time.monotonic(), self._meters
        # Posts are spaced, so that the board holds the minutes that a new router must replay.
        is_due = began - self._posted_at >= _POST_SECONDS
        told = {
            name: news for name, each in meters.items() if is_due and (news := each.tell(began))
        }
        post = msgspec.msgpack.encode(_Post(self._name, told)) if told else b""
        traded = await self._board.trade(_BOARD, self._cursor, post)
        if traded is None:
            return
        self._cursor, posts = traded
        now = self._traded_at = time.monotonic()
        for name in told:
            self._posted_at = began
            meters[name].told(began)
        for age, text in posts:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                self._hear(msgspec.msgpack.decode(text, type=_Post), now - age)

    def _hear(self, post: _Post, sent_at: float) -> None:
        for name, news in post.pools.items():
            if post.router != self._name and (meter := self._meters.get(name)):
                meter.hear(post.router, news, sent_at)
