"""What one router process holds, and the tasks that keep it current."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from saar_router._embeddings.embedder import Embedder
from saar_router.memory._ledger.recorder import Recorder
from saar_router.memory._ledger.reports import Reports
from saar_router.memory._ledger.trace import Trace
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.factory import open_memory
from saar_router.policy.routes import RoutingTable
from saar_router.policy.state import Pool
from saar_router.resources.checks import warnings
from saar_router.resources.configuration import Configuration, ConfigurationError
from saar_router.resources.files import FileLoad, manifest_files
from saar_router.server._callers.access import ApiKeys
from saar_router.server._observers.habits import SharedHabits
from saar_router.server._observers.logs import FailureLog
from saar_router.server._observers.metrics import Metrics
from saar_router.server._observers.routing_log import RoutingLog
from saar_router.server.reloading import Reloader
from saar_router.server.settings import Settings
from saar_router.server.sources import faults_of
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._fleet.probes import Prober
from saar_router.upstream._http.client import PoolClient

_FIRST_PROBE_SECONDS = 1

log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.configuration = Configuration()
        self.table = RoutingTable(self.configuration, {})
        self.configured = False
        self.draining = False
        self.broken = False
        self.api_keys: ApiKeys | None = None
        self.in_flight: set[asyncio.Task[Any]] = set()
        self.sequence = count()

        self.fleet = Fleet()
        self.metrics = Metrics(self.fleet, settings.readings_folder)
        self.client = PoolClient(settings.connect_timeout)
        self.embedder = Embedder(settings.embedding_model)
        self.memory, self.ledger = open_memory(
            settings.redis_url,
            ttl_seconds=settings.memory_ttl,
            max_sessions=settings.max_sessions,
            trace_ttl_seconds=settings.trace_ttl,
            max_traces=settings.max_traces,
            on_error=self.metrics.memory_error,
        )
        self.recorder = Recorder(self.ledger)
        self.reports = Reports(self.ledger, self.recorder)
        self.habits = SharedHabits(self.ledger, lambda: self.table)

        self._routing_log = settings.routing_log_file and RoutingLog(settings.routing_log_file)
        self._failure_log = FailureLog()
        self._prober = Prober(self.fleet, self.client)
        self._paths = [Path(path) for path in settings.paths]
        self._calibration_files: list[Path] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._warned_of_identity = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for resource in (self.client, self.ledger, self.memory):
                stack.push_async_callback(resource.close)
            stack.push_async_callback(self._stop_tasks)
            await self._follow_sources()
            self.spawn(self._prober.run())
            self.spawn(self.recorder.run())
            self.spawn(self.habits.run())
            self.spawn(self.metrics.share_with_other_workers())
            yield

    async def _follow_sources(self) -> None:
        reloaders = []
        if keys_file := self.settings.api_keys_file:
            reloaders.append(Reloader("API keys", lambda: [Path(keys_file)], self._load_keys))
        if namespace := self.settings.namespace:
            # Only a router in a cluster pays for importing the Kubernetes client.
            from saar_router.cluster.follow import follow_cluster

            self.spawn(follow_cluster(namespace, self.configure, self.fleet.discover))
        else:
            reloaders.append(Reloader("configuration", self._watched_files, self._load_files))
        for reloader in reloaders:
            await reloader.load()
            self.spawn(reloader.run())

    async def _stop_tasks(self) -> None:
        with suppress(MemoryUnavailable):
            await self.recorder.flush()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A background task died, so /health now fails", exc_info=error)
            self.broken = True

    async def _load_keys(self) -> None:
        self.api_keys = ApiKeys(Path(self.settings.api_keys_file or ""))
        if not self.api_keys:
            log.warning("%s holds no key, so every request is refused", self.settings.api_keys_file)

    def _watched_files(self) -> list[Path]:
        return manifest_files(self._paths) + self._calibration_files

    async def _load_files(self) -> None:
        load = await asyncio.to_thread(FileLoad, self._paths)
        self._calibration_files = load.calibration_files
        if faults := await asyncio.to_thread(faults_of, load) + load.unresolved:
            raise ConfigurationError(*faults)
        await self.configure(load.configuration)
        for warning in warnings(load.configuration):
            log.warning(warning)

    async def configure(self, configuration: Configuration) -> None:
        """Raises ConfigurationError, and then keeps the configuration that it has."""
        pools = {name: Pool(name, pool.spec) for name, pool in configuration.pools.items()}
        table = await asyncio.to_thread(RoutingTable, configuration, pools)
        for route in table.routes.values():
            try:
                await self.embedder.prepare(route.matcher.examples)
            except ConfigurationError as error:
                raise ConfigurationError(f"RoutingDecision {route.name}: {error}") from None
        self.fleet.configure(configuration, pools)
        self.configuration, self.table = configuration, table
        if not self.configured:
            await self._prober.first_look(_FIRST_PROBE_SECONDS)
        self.configured = True

    def record(self, trace: Trace) -> None:
        encoded = msgspec.json.encode(trace)
        self.recorder.add(trace, encoded)
        self.metrics.observe(trace)
        if trace.error:
            self._failure_log.note(trace)
        if self._routing_log:
            self._routing_log.write(encoded)
        if not trace.session_id and not self._warned_of_identity:
            self._warned_of_identity = True
            log.warning(
                "A request came without a session id. Locks still hold, but each user turn is "
                "routed as new; send x-session-id. saar_requests_without_session_total counts them."
            )
