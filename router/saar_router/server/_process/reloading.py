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


class PartlyLoaded(ConfigurationError):
    """All but the faults was taken up."""


class Reloader:
    def __init__(
        self,
        what: str,
        files: Callable[[], Iterable[Path]],
        load: Callable[[], Awaitable[None]],
        on_reload: Callable[[bool], None] = lambda failed: None,
    ) -> None:
        self._what = what
        self._files = files
        self._load = load
        self._on_reload = on_reload
        self._loaded: _Stamp = {}
        self._unreadable = False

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
        self._on_reload(False)
        previous = self._loaded
        while True:
            await asyncio.sleep(POLL_SECONDS)
            current = await asyncio.to_thread(lambda: _stamp(self._files()))
            # A file that changed since the last look may be half written.
            if current == previous and (current != self._loaded or self._unreadable):
                await self._reload(changed=current != self._loaded)
            previous = current

    async def _reload(self, *, changed: bool) -> None:
        was_unreadable, self._unreadable = self._unreadable, False
        try:
            await self.load()
        except ConfigurationError as error:
            # Such a fault, as of a process that is out of descriptors, can pass without an edit.
            self._unreadable = isinstance(error.__cause__, OSError)
            if self._unreadable and was_unreadable and not changed:
                return
            self._on_reload(True)
            partly = isinstance(error, PartlyLoaded)
            outcome = "Leaving a line out of the" if partly else "Keeping the last good"
            for fault in error.faults:
                log.error("%s %s: %s", outcome, self._what, fault)
        else:
            self._on_reload(False)
            log.info("Reloaded the %s", self._what)
