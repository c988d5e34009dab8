"""Active health checks, which also learn each backend's context length."""

import asyncio
import time

from saar_router.policy.state import Pool
from saar_router.protocols._faults import Fault
from saar_router.protocols.errors import ApiError
from saar_router.protocols.pool_errors import PoolError
from saar_router.upstream._calls.adapters import AdapterKeepers
from saar_router.upstream._calls.blame import described
from saar_router.upstream._calls.dispatcher import Dispatcher, Purpose, Target
from saar_router.upstream._calls.listing import reported_window
from saar_router.upstream._fleet.health import Health

HEALTHY_INTERVAL_SECONDS = 5
EJECTED_INTERVAL_SECONDS = 1
_HOSTED_INTERVAL_SECONDS = 60
"""A provider may count probes against the account's limits, and its list can be a megabyte."""
_TIMEOUT_SECONDS = 5
_TICK_SECONDS = 0.25
# Any other answer shows a live server, whether or not it has this route.
_DOWN_STATUSES = (500, 502, 503, 504)


class Prober:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._fleet = dispatcher.fleet
        self._dispatcher = dispatcher
        self._keepers = AdapterKeepers(dispatcher)
        self._running: dict[tuple[str, str], asyncio.Task[None]] = {}

    async def run(self) -> None:
        try:
            while True:
                self._fleet.refresh()
                self._start_due()
                await asyncio.sleep(_TICK_SECONDS)
        finally:
            self._keepers.stop()
            for task in self._running.values():
                task.cancel()

    async def first_look(self, seconds: float) -> None:
        """Waits briefly for the probes of new replicas, so that first turns know the windows."""
        self._start_due()
        if self._running:
            await asyncio.wait(self._running.values(), timeout=seconds)
        await self._keepers.first_look(seconds)
        self._fleet.refresh()

    def _start_due(self) -> None:
        self._keepers.follow_fleet()
        now = time.monotonic()
        self._running = {key: task for key, task in self._running.items() if not task.done()}
        for key, health in self._fleet.health.items():
            if health.listed_ready and health.probe_at <= now and key not in self._running:
                pool = self._fleet.pools[health.pool]
                self._running[key] = asyncio.create_task(self._probe(pool, health))

    async def _probe(self, pool: Pool, health: Health) -> None:
        errand = self._dispatcher.errand(Purpose.PROBE, self._fleet.keys, {})
        target, due = Target(pool, health.replica, pool.spec.apis[0]), health.probe_at
        listing, alive, cause, failure = b"", True, "", ("", 0, "")
        try:
            listing = await errand.fetch(target, _TIMEOUT_SECONDS, b"", "GET", "/models")
        except PoolError as error:
            alive = error.status not in _DOWN_STATUSES or error.fault is Fault.OVERLOAD
            cause, failure = f"status {error.status}", described(error)
        except ApiError as error:
            alive, cause = False, str(error.__cause__ or "") or error.message
            failure = described(error)
        if health.probe_at != due:
            return  # Failed calls ejected it meanwhile, and set the time of its return.
        if alive:
            if health.probe_was_down:
                self._fleet.recovered(pool.name)
            health.reported_window = (
                reported_window(listing, pool.spec.model) or health.reported_window
            )
            if not health.replica.healthy:
                self._keepers.note_return(health, listing)
            health.probe_succeeded()
        else:
            health.probe_failed(cause)
            health.troubles.failed(*failure, is_probe=True)
        health.probe_was_down = not alive
        interval = HEALTHY_INTERVAL_SECONDS if alive else EJECTED_INTERVAL_SECONDS
        if alive and pool.spec.profile.hosted:
            interval = _HOSTED_INTERVAL_SECONDS
        health.probe_at = time.monotonic() + interval
