"""Keeps a pool's queue and meter told of what one replica's engine says of itself."""

import asyncio
import logging
from collections.abc import Callable

from saar_router.policy._admission.occupancy import Reading
from saar_router.policy.state import Replica
from saar_router.protocols.errors import ApiError
from saar_router.upstream._calls.dispatcher import Dispatcher, Purpose, Target
from saar_router.upstream._queue.engine_metrics import metrics_root, read_metrics

POLL_SECONDS = 1
_SIZING_SECONDS = 60
_TIMEOUT_SECONDS = 3
_MISSES_TO_FORGET = 3
_LONGEST_PAUSE_SECONDS = 60
_HEALTH_CHECK_SECONDS = 0.25

Tell = Callable[[str, str, Reading | None], None]
"""Takes a pool's name, a replica's id, and what the replica said."""

log = logging.getLogger(__name__)


async def poll(dispatcher: Dispatcher, pool: str, replica: Replica, tell: Tell) -> None:
    misses = 0
    while True:
        if not replica.healthy:
            misses = 0
            await asyncio.sleep(_HEALTH_CHECK_SECONDS)
            continue
        reading = await _fetch(dispatcher, pool, replica)
        misses = 0 if reading else misses + 1
        if misses == _MISSES_TO_FORGET:
            message = "%s of pool %s states no prefix cache at /metrics, so its load is unknown"
            log.warning(message, replica.url, pool)
        if reading or misses >= _MISSES_TO_FORGET:
            tell(pool, replica.id, reading)
        # A server without metrics is asked ever more rarely.
        pauses = max(1, misses - _MISSES_TO_FORGET) ** 2
        await asyncio.sleep(min(_LONGEST_PAUSE_SECONDS, POLL_SECONDS * pauses))


async def learn_size(dispatcher: Dispatcher, pool: str, replica: Replica, tell: Tell) -> None:
    """For a pool that neither queues nor autoscales. Only a metric needs it, so there is time."""
    reading = None
    while reading is None:
        await asyncio.sleep(_SIZING_SECONDS)
        reading = await _fetch(dispatcher, pool, replica) if replica.healthy else None
    tell(pool, replica.id, Reading(capacity=reading.capacity))


async def _fetch(dispatcher: Dispatcher, name: str, replica: Replica) -> Reading | None:
    pool = dispatcher.fleet.pools[name]
    target = Target(pool, Replica(replica.id, metrics_root(replica.url)), pool.spec.apis[0])
    errand = dispatcher.errand(Purpose.PROBE, dispatcher.fleet.keys, {})
    try:
        page = await errand.fetch(target, _TIMEOUT_SECONDS, b"", "GET", "/metrics")
    except ApiError:
        return None
    return read_metrics(page.decode(errors="replace"))
