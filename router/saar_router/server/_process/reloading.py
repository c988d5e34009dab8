"""Loads files again when they change, keeping the last good result."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from saar_router.resources.configuration import ConfigurationError

POLL_SECONDS = 0.25

log = logging.getLogger(__name__)

_Stamp = dict[Path, tuple[int, int, int] | None]


def _stamp(files: Iterable[Path]) -> _Stamp:
    """Polling follows the symlink swaps of Kubernetes volumes, which file events miss."""
    stamp: _Stamp = {}
    for file in files:
        try:
            status = file.stat()
            stamp[file] = status.st_ino, status.st_size, status.st_ctime_ns
        except OSError:
            stamp[file] = None
    return stamp


class Reloader:
    def __init__(
        self, what: str, files: Callable[[], Iterable[Path]], load: Callable[[], Awaitable[None]]
    ) -> None:
        self._what = what
        self._files = files
        self._load = load
        self._loaded: _Stamp = {}

    async def load(self) -> None:
        before = _stamp(self._files())
        try:
            await self._load()
        finally:
            # Loading can add files to watch. The others keep the stamp from before they were read.
            self._loaded = {
                file: before.get(file, now) for file, now in _stamp(self._files()).items()
            }

    async def run(self) -> None:
        previous = self._loaded
        while True:
            await asyncio.sleep(POLL_SECONDS)
            current = await asyncio.to_thread(lambda: _stamp(self._files()))
            # A file that changed since the last look may be half written.
            if current == previous and current != self._loaded:
                try:
                    await self.load()
                    log.info("Reloaded the %s", self._what)
                except ConfigurationError as error:
                    for fault in error.faults:
                        log.error("Keeping the last good %s: %s", self._what, fault)
            previous = current
