"""Samples this process, and trades the samples with the other routers. A quiet one posts none."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

import msgspec

from saar_router.memory._ledger.trace import Trace
from saar_router.policy.state import Pool
from saar_router.server._dashboard.fleet.history import KEPT_SECONDS, History
from saar_router.server._dashboard.fleet.sample import (
    SAMPLE_SECONDS,
    SAMPLE_VERSION,
    PoolSample,
    ReplicaSample,
    Running,
    Sample,
    Turns,
    checksum,
)
from saar_router.server._observers.result import TurnResult
from saar_router.upstream._calls.dispatcher import Dispatcher
from saar_router.upstream._queue.sharing import Board

_SILENT_SECONDS = 10
_MOST_TOLD_RUNNING = 256
_BOARD = "/fleet"
"""No pool can have this name."""


class Watch:
    def __init__(
        self, dispatcher: Dispatcher, board: Board | None, problems: Callable[[], list[str]]
    ) -> None:
        self.running: dict[object, Trace] = {}
        """This process's turns, under any key."""
        self.history = History()
        self.is_shared = board is not None
        self.is_cut_off = False
        self._dispatcher, self._board, self._problems = dispatcher, board, problems
        self._name = secrets.token_hex(6)
        self._turns = defaultdict[str, Turns](Turns)
        self._peers: dict[str, tuple[float, Sample]] = {}
        self._sampled_at = time.time()
        self._cursor = ""
        self._trading = asyncio.Lock()

    def observe(self, result: TurnResult) -> None:
        self._turns[result.trace.pool].note(result.trace)

    async def run(self) -> None:
        was_quiet = True
        while True:
            await asyncio.sleep(SAMPLE_SECONDS)
            sample = self._sample()
            self._turns, self._sampled_at = defaultdict(Turns), time.time()
            self.history.add(self._sampled_at, sample)
            self.history.forget_old(self._sampled_at)
            # The first quiet sample takes back what the one before it said.
            if not (sample.is_quiet and was_quiet):
                async with self._trading:
                    await self._trade(msgspec.msgpack.encode(sample))
            was_quiet = sample.is_quiet

    async def current(self) -> list[Sample]:
        """This process as it is now, then the latest of each other one that was heard lately."""
        if self._trading.locked():
            # Readers must not line up, each for a deadline of its own, behind a stalled Redis.
            async with self._trading:
                pass
        else:
            async with self._trading:
                await self._trade(b"")
        return [self._sample(), *(sample for _, sample in self._fresh_peers().values())]

    def runs_here(self, name: str, caller: str | None) -> bool:
        """`name` is a turn's or a session's id. A `caller` of None sees everyone's."""
        return any(
            name in (trace.id, trace.session_id) and caller in (None, trace.caller)
            for trace in self.running.values()
            if not trace.status
        )

    async def runs_elsewhere(self, name: str, caller: str | None) -> bool:
        """As of a few seconds ago."""
        wanted, owner = checksum(name), None if caller is None else checksum(caller)
        return any(
            wanted in (each.turn, each.session) and owner in (None, each.caller)
            for sample in (await self.current())[1:]
            for each in sample.running
        )

    def _sample(self) -> Sample:
        pools = self._dispatcher.fleet.pools.values()
        running = (trace for trace in self.running.values() if not trace.status)
        return Sample(
            self._name,
            {pool.name: self._sample_pool(pool) for pool in pools},
            list(map(Running.of, islice(running, _MOST_TOLD_RUNNING))),
            self._problems(),
        )

    def _sample_pool(self, pool: Pool) -> PoolSample:
        sample = PoolSample(self._turns.get(pool.name))
        if queue := self._dispatcher.queues.get(pool.name):
            sample.waiting, _, demand, capacity = queue.figures()
            sample.kv_demand = round(demand / capacity, 4) if capacity else None
        for replica in () if pool.spec.adapter else pool.replicas:
            troubles = self._dispatcher.fleet.health[pool.name, replica.id].troubles
            served_at = troubles.served_at if troubles.served_at > self._sampled_at else 0
            told = ReplicaSample(replica.load, not replica.healthy, troubles.current(), served_at)
            told.rests_for = replica.pause_cause if replica.paused else ""
            if told != ReplicaSample():
                sample.replicas[replica.id] = told
        return sample

    async def _trade(self, post: bytes) -> None:
        if self._board is None:
            return
        traded = await self._board.trade(_BOARD, self._cursor, post)
        self.is_cut_off = traded is None
        if traded is None:
            return
        self._cursor, posts = traded
        now = time.time()
        for age, text in posts:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                if age < KEPT_SECONDS:
                    self._hear(now - age, msgspec.msgpack.decode(text, type=Sample))
        self._peers = self._fresh_peers()

    def _hear(self, at: float, sample: Sample) -> None:
        if sample.router != self._name and sample.version == SAMPLE_VERSION:
            self._peers[sample.router] = at, sample
            self.history.add(at, sample)

    def _fresh_peers(self) -> dict[str, tuple[float, Sample]]:
        oldest = time.time() - _SILENT_SECONDS
        return {name: heard for name, heard in self._peers.items() if heard[0] > oldest}
