"""The `saar serve` processes of a soak."""

import time
from itertools import count
from pathlib import Path

from benchmarks._process_memory import memory_bytes
from benchmarks.soak.backends import Json
from benchmarks.soak.callers import ADMIN, KEYS
from tests.support.router import Router

# Limits that a run of some minutes reaches; with the defaults, memory levels off after a day.
TTL = 90
_LIMITS = ("--memory-ttl", TTL, "--trace-ttl", TTL, "--max-sessions", 1000, "--max-traces", 5000)


class Routers:
    def __init__(self, folder: Path, manifests: list[Json], redis_url: str, database: str) -> None:
        self._folders = (folder / f"router-{number}" for number in count())
        (keys := folder / "keys").write_text(KEYS)
        stores = ("--redis-url", redis_url, "--database-url", database)
        self._arguments = (manifests, *stores, "--api-keys-file", keys, *_LIMITS)
        self.kills: dict[str, float] = {}
        """By URL, when that router was killed."""
        self._running: list[Router] = []
        self.urls: list[str] = []
        self.tracebacks: list[str] = []

    def add(self) -> None:
        self._running.append(Router(next(self._folders), *self._arguments))
        self.urls.append(self._running[-1].url)

    def kill_and_replace(self, index: int) -> None:
        """Agents keep trying the dead one until its replacement is ready."""
        self.kills[self.urls[index]] = time.monotonic()
        self._running[index].process.kill()
        self._retire(self._running[index])
        self._running[index] = Router(next(self._folders), *self._arguments)
        self.urls[index] = self._running[index].url
        self.kills.pop(self.urls[index], None)

    def have_written_spend(self) -> bool:
        return all(r.http.get("/v1/spend", headers=ADMIN).is_success for r in self._running)

    def heap_bytes_of_first(self) -> int:
        """Leaves out mapped files, whose pages the kernel may drop, which would hide growth."""
        return memory_bytes(self._running[0].process.pid, "RssAnon")

    def close(self) -> None:
        while self._running:
            self._retire(self._running.pop())

    def _retire(self, router: Router) -> None:
        router.close()
        if (start := router.log.find("Traceback")) >= 0:
            self.tracebacks.append(router.log[start : start + 3000])
