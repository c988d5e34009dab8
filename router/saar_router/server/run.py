"""Starts uvicorn, with one worker or several."""

import gc
import os
import resource
import signal
import sys
from contextlib import suppress
from tempfile import TemporaryDirectory

import msgspec
import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from saar_router.server._observers.logs import configure_logging
from saar_router.server._transport.client_protocol import ClientProtocol
from saar_router.server.app import App
from saar_router.server.settings import Settings

# Workers are new processes, and get their settings this way.
_SETTINGS_VARIABLE = "_SAAR_SETTINGS"
# Longer than the 60 s after which common load balancers drop an idle connection.
_IDLE_CONNECTION_SECONDS = 75
# Python's 700 is passed by a handful of requests in flight, whose objects are then walked in vain.
_OBJECTS_PER_COLLECTION = 50_000
# The event loop waits this long for a busy thread, at every socket that it reads.
_THREAD_SWITCH_SECONDS = 0.0005
_REUSED_BLOCK_BYTES = 16 * 2**20


def worker_app() -> App:
    settings = msgspec.json.decode(os.environ[_SETTINGS_VARIABLE], type=Settings)
    configure_logging(settings.log_format)
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    # Having freed a block this large, glibc keeps smaller ones for reuse. Otherwise it gives each
    # body's pages back to the kernel, and faults them in again for the next.
    bytes(_REUSED_BLOCK_BYTES)
    ClientProtocol.stall_seconds = settings.idle_timeout / 3
    return App(settings)


def run(settings: Settings) -> None:
    # Each request holds two sockets, so the usual soft limit of 1,024 would allow about 500.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if settings.workers == 1:
        _serve(settings)
        return
    with TemporaryDirectory(prefix="saar-metrics-", ignore_cleanup_errors=True) as folder:
        _serve(msgspec.structs.replace(settings, readings_folder=folder))


def _serve(settings: Settings) -> None:
    os.environ[_SETTINGS_VARIABLE] = msgspec.json.encode(settings).decode()
    # After a clean shutdown uvicorn raises the signal again, which would read as a failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = uvicorn.Config(
        f"{__name__}:{worker_app.__name__}",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        loop="uvloop",
        http=ClientProtocol,
        ws="none",
        lifespan="on",
        interface="asgi3",
        backlog=4096,
        access_log=False,
        log_config=None,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
        timeout_graceful_shutdown=int(settings.shutdown_timeout) + 1,
    )
    # uvicorn.run would report success when it stops because a worker cannot start.
    if settings.workers > 1:
        supervisor = Multiprocess(config, sockets=[config.bind_socket()])
        supervisor.run()
        started = all(worker.exitcode != STARTUP_FAILURE for worker in supervisor.processes)
    else:
        server = uvicorn.Server(config)
        with suppress(KeyboardInterrupt):
            server.run()
        started = server.started
    if not started:
        sys.exit(STARTUP_FAILURE)
