"""Wires the parts of one router process together, and starts and stops them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from saar_router._embeddings.embedder import Embedder
from saar_router._outcomes.outcomes import Outcomes
from saar_router._outcomes.stores.opening import open_store
from saar_router._spend.spend import Spend
from saar_router.memory._board import open_board
from saar_router.memory._ledger.recorder import Recorder
from saar_router.memory._ledger.reports import Reports
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.factory import open_memory
from saar_router.server._dashboard.fleet.watch import Watch
from saar_router.server._limits.limits import Limits
from saar_router.server._loaded import Loaded
from saar_router.server._observers.habits import SharedHabits, observe_lessons
from saar_router.server._observers.identity_warning import IdentityWarning
from saar_router.server._observers.logs import FailureLog
from saar_router.server._observers.metrics import Metrics
from saar_router.server._observers.otel import open_tracing
from saar_router.server._observers.outcomes import observe_outcome
from saar_router.server._observers.presence import observe_presence
from saar_router.server._observers.result import Observer
from saar_router.server._observers.routing_log import RoutingLog
from saar_router.server._process.loading import Loader
from saar_router.server._process.tasks import Tasks
from saar_router.server.settings import Settings
from saar_router.upstream._calls.dispatcher import Dispatcher
from saar_router.upstream._calls.probes import Prober
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._http.client import PoolClient
from saar_router.upstream._queue.queues import Queues

if TYPE_CHECKING:
    from saar_router._database.database import Database


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.draining = False
        self.in_flight: set[asyncio.Task[Any]] = set()
        self.sequence = count()
        self.tasks = Tasks()

        self.fleet = Fleet()
        self.client = PoolClient(settings.connect_timeout)
        self.dispatcher = Dispatcher(self.client, self.fleet)
        self._prober = Prober(self.dispatcher)
        self.embedder = Embedder(settings.embedding_model)

        self.metrics = Metrics(self.fleet, settings.readings_folder)
        self.metrics.queues = self.dispatcher.queues
        self.loader = Loader(
            settings, self.fleet, self._prober, self.embedder, self.metrics.reloaded
        )

        self.memory, self.ledger = open_memory(
            settings.redis_url,
            ttl_seconds=settings.memory_ttl,
            max_sessions=settings.max_sessions,
            trace_ttl_seconds=settings.trace_ttl,
            max_traces=settings.max_traces,
            on_error=self.metrics.memory_error,
        )
        self.database = self._open_database()
        self.spend = Spend(self.database, settings.redis_url, self.metrics.memory_error)
        self.metrics.sources.append(self.spend.readings)
        self.outcomes = self._open_outcomes()
        self.limits = Limits(settings, self.spend, self.tasks.spawn, self.metrics.memory_error)
        self.loader.followers.append(self.limits.follow)
        self.metrics.sources.append(self.limits.readings)
        board = open_board(settings.redis_url, self.metrics.memory_error)
        self.queues = Queues(self.dispatcher, self.tasks.spawn, board, settings.max_sessions)
        self.needs = self.queues.needs
        self.metrics.sources.append(self.needs.readings)
        self.watch = Watch(self.dispatcher, board, self._problems)
        self.recorder = Recorder(self.ledger)
        self.reports = Reports(self.ledger, self.recorder)
        self.habits = SharedHabits(self.ledger, lambda: self.loaded.table)

        self._routing_log = settings.routing_log_file and RoutingLog(settings.routing_log_file)
        self._tracing = open_tracing()

        self.observers = self._observers()

    def _open_database(self) -> "Database | None":
        if not self.settings.database_url:
            return None
        # SQLAlchemy is slow to import, and a router without a database does without it.
        from saar_router._database.database import Database

        database = Database(self.settings.database_url)
        self.metrics.sources.append(database.readings)
        return database

    def _open_outcomes(self) -> Outcomes:
        store = open_store(
            self.database,
            self.settings.redis_url,
            ttl_seconds=self.settings.memory_ttl,
            max_sessions=self.settings.max_sessions,
            on_memory_error=self.metrics.memory_error,
        )
        outcomes = Outcomes(store, lambda: self.loaded.table)
        self.metrics.sources.append(outcomes.writer.readings)
        return outcomes

    def _problems(self) -> list[str]:
        problems = [
            f"A router cannot load the latest change to its {source}. Its log names the fault."
            for source in self.metrics.failing_reloads()
        ]
        if self.database and self.database.is_failing:
            problems.append(
                "The database is unavailable, so spend and outcomes wait to be written."
            )
        return problems

    def _observers(self) -> list[Observer]:
        failures, identity = FailureLog(), IdentityWarning()
        observers: list[Observer] = [
            lambda turn: self.recorder.add(turn.trace, turn.encoded_trace),
            lambda turn: self.spend.record(turn.trace),
            lambda turn: self.metrics.observe(turn.trace),
            lambda turn: failures.note(turn.trace) if turn.trace.error else None,
            lambda turn: identity.note(turn.trace),
            self.watch.observe,
            partial(observe_lessons, self.recorder),
            partial(observe_outcome, self.outcomes),
        ]
        if routing_log := self._routing_log:
            observers.append(lambda turn: routing_log.write(turn.encoded_trace))
        if self.settings.namespace:
            observers.append(partial(observe_presence, self.recorder))
        if self._tracing:
            observers.append(self._tracing.observe)
        return observers

    @property
    def loaded(self) -> Loaded:
        return self.loader.loaded

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            # It closes last, since a silent receiver must not hold up the writing of spend.
            if self._tracing:
                stack.push_async_callback(asyncio.to_thread, self._tracing.close)
            for resource in (self.client, self.ledger, self.memory, self.queues):
                stack.push_async_callback(resource.close)
            stack.push_async_callback(self.limits.close)
            stack.push_async_callback(self.spend.close)
            if self.database:
                stack.push_async_callback(self.database.close)
                self.tasks.spawn(self.database.run())
            stack.push_async_callback(self.outcomes.close)
            stack.push_async_callback(self.tasks.stop)
            stack.push_async_callback(self._flush)
            await self.loader.follow_sources(self.tasks)
            self.tasks.spawn(self._prober.run())
            self.tasks.spawn(self.recorder.run())
            self.tasks.spawn(self.spend.run())
            self.tasks.spawn(self.habits.run())
            self.tasks.spawn(self.watch.run())
            self.tasks.spawn(self.outcomes.run())
            self.tasks.spawn(self.metrics.share_with_other_workers())
            await self.outcomes.start()
            yield

    async def _flush(self) -> None:
        with suppress(MemoryUnavailable):
            await self.recorder.flush()
