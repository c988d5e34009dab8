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
UNHURRIED_POLL_SECONDS = 10
"""For a pool that neither queues nor autoscales, whose readings only feed a metric."""
_TIMEOUT_SECONDS = 3
_MISSES_TO_FORGET = 3
_LONGEST_PAUSE_SECONDS = 60
_HEALTH_CHECK_SECONDS = 0.25

log = logging.getLogger(__name__)


async def poll(
    dispatcher: Dispatcher,
    pool: str,
    replica: Replica,
    seconds: float,
    tell: Callable[[str, str, Reading | None], None],
) -> None:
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
        await asyncio.sleep(min(_LONGEST_PAUSE_SECONDS, seconds * pauses))


async def _fetch(dispatcher: Dispatcher, name: str, replica: Replica) -> Reading | None:
    pool = dispatcher.fleet.pools[name]
    target = Target(pool, Replica(replica.id, metrics_root(replica.url)), pool.spec.apis[0])
    errand = dispatcher.errand(Purpose.PROBE, dispatcher.fleet.keys, {})
    try:
        page = await errand.fetch(target, _TIMEOUT_SECONDS, b"", "GET", "/metrics")
    except ApiError:
        return None
    return read_metrics(page.decode(errors="replace"))
