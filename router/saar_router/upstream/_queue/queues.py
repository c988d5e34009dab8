"""Gives each pool that asks for one a queue and a meter, and keeps them in step with the fleet."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from saar_router.policy._admission.admission import Admission
from saar_router.policy._admission.occupancy import Reading
from saar_router.policy._admission.placement import Limits
from saar_router.policy.state import Pool
from saar_router.resources.pool import PoolSpec, Queue
from saar_router.upstream._calls.dispatcher import Dispatcher
from saar_router.upstream._calls.pool_queue import PoolQueue
from saar_router.upstream._queue.needs import Needs, is_metered
from saar_router.upstream._queue.polling import learn_size, poll
from saar_router.upstream._queue.sharing import Board, Sharing

Work = Coroutine[Any, Any, None]


class Queues:
    def __init__(
        self,
        dispatcher: Dispatcher,
        spawn: Callable[[Work], asyncio.Task[None]],
        board: Board | None,
        most_sessions: int,
    ) -> None:
        self._new_admission = partial(
            Admission, is_shared=board is not None, most_sessions=most_sessions
        )
        self._dispatcher, self._spawn, self._board = dispatcher, spawn, board
        self.needs = Needs(dispatcher, board)
        self._queues = dispatcher.queues
        self._pools: dict[str, Pool] = {}
        self._sharing: dict[str, Sharing] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}
        self._is_closing = False
        dispatcher.fleet.on_change = self._follow_fleet

    def stop_holding(self) -> None:
        """For a shutdown: a turn that waits for room is sent, while there is time to finish it."""
        self._is_closing = True
        self._follow_fleet()

    async def close(self) -> None:
        """Tells the other routers at once that this one's slots are free."""
        trades = (sharing.trade() for sharing in self._sharing.values())
        await asyncio.gather(self.needs.trade(), *trades)
        if self._board:
            await self._board.close()

    def _follow_fleet(self) -> None:
        fleet = self._dispatcher.fleet
        pools = {name: pool for name, pool in fleet.pools.items() if not pool.spec.adapter}
        for name in self._queues.keys() - self._pools.keys():
            del self._queues[name]  # An adapter's, which may have gone with it.
        queued = {n: p for n, p in pools.items() if _has_queue(p.spec)}
        for name, before in self._pools.items():
            # After a reload, a waiting turn's pool, key or decision may no longer be its own.
            if queued.get(name) is not before:
                self._queues[name].send_all_back()
            if name not in queued:
                del self._queues[name]
                self._sharing.pop(name, None)
        self._pools = queued
        work: dict[Hashable, Callable[[], Work]] = {}
        for name, pool in queued.items():
            queue = self._update_queue(pool)
            if self._board:
                if name not in self._sharing:
                    self._sharing[name] = Sharing(self._board, name, queue)
                work[name] = self._sharing[name].run
        self.needs.follow(pools)
        self._share_with_adapters()
        for pool in filter(is_metered, pools.values()):
            work[self.needs] = self.needs.run
            ask = poll if pool.spec.queue or pool.spec.autoscaling else learn_size
            for replica in pool.replicas:
                work[pool.name, replica.id, ask] = partial(
                    ask, self._dispatcher, pool.name, replica, self._measure
                )
        for key in self._tasks.keys() - work.keys():
            self._tasks.pop(key).cancel()
        for key in work.keys() - self._tasks.keys():
            self._tasks[key] = self._spawn(work[key]())

    def _share_with_adapters(self) -> None:
        for base, adapters in self._dispatcher.fleet.adapters.items():
            if base in self._queues:
                self._queues.update((pool.name, self._queues[base]) for pool in adapters)

    def _measure(self, pool: str, replica: str, reading: Reading | None) -> None:
        self.needs.measure(pool, replica, reading)
        if self._dispatcher.fleet.pools[pool].spec.queue:
            self._queues[pool].admission.occupancy.measure(replica, reading)
            self._queues[pool].advance()

    def _update_queue(self, pool: Pool) -> PoolQueue:
        limits = _limits(pool.spec)
        if pool.name not in self._queues:
            self._queues[pool.name] = PoolQueue(self._new_admission(limits))
        queue = self._queues[pool.name]
        queue.admission.limits = replace(limits, holds_for_room=not self._is_closing)
        queue.admission.occupancy.list_replicas(pool.replicas)
        for replica in () if pool.spec.queue else pool.replicas:
            queue.admission.occupancy.measure(replica.id, None)
        queue.advance()
        return queue


def _has_queue(spec: PoolSpec) -> bool:
    return bool(spec.queue or spec.max_concurrent_requests or spec.autoscaling)


def _limits(spec: PoolSpec) -> Limits:
    queue = spec.queue or Queue()
    return Limits(queue.max_wait_seconds, queue.max_requests, spec.max_concurrent_requests)
