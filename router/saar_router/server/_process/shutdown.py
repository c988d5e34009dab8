"""On SIGTERM the router goes unready, keeps serving for a while, and finishes its streams."""

import asyncio
import logging
import signal
from collections.abc import Callable

from saar_router.server._process.service import Service

log = logging.getLogger(__name__)


def drain_on_sigterm(service: Service) -> None:
    """Steps in front of uvicorn's handler, which would close the port at once."""
    loop = asyncio.get_running_loop()
    stop_server = signal.getsignal(signal.SIGTERM)
    assert callable(stop_server)

    def begin() -> None:
        if not service.draining:
            service.draining = True
            service.tasks.spawn(_drain(service, lambda: stop_server(signal.SIGTERM, None)))

    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(begin))


async def _drain(service: Service, stop_server: Callable[[], object]) -> None:
    settings = service.settings
    log.info("Shutting down; requests in flight: %d", len(service.in_flight))
    # Load balancers take a moment to notice, and send requests until they do.
    await asyncio.sleep(settings.shutdown_delay)
    service.queues.stop_holding()
    asyncio.get_running_loop().call_later(settings.shutdown_timeout, _cancel_requests, service)
    # The port stays open meanwhile, so that probes and drain hooks still get answers.
    if service.in_flight:
        await asyncio.wait(service.in_flight)
    stop_server()


def _cancel_requests(service: Service) -> None:
    for request in service.in_flight:
        request.cancel()
