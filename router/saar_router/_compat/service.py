"""`Service` with the attributes that now belong to its loader and its tasks."""

from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

import msgspec

from saar_router._compat.observers import SharedHabits
from saar_router.memory._ledger.trace import Trace
from saar_router.resources.configuration import Configuration
from saar_router.server._observers.result import TurnResult, publish
from saar_router.server._process import service
from saar_router.server.settings import Settings


def _of_loaded(field: str) -> property:
    def assign(self: service.Service, value: Any) -> None:
        self.loader.loaded = replace(self.loaded, **{field: value})

    return property(lambda self: getattr(self.loaded, field), assign)


class Service(service.Service):
    configuration = _of_loaded("configuration")
    table = _of_loaded("table")
    api_keys = _of_loaded("api_keys")
    configured = _of_loaded("ready")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.habits = SharedHabits(self.ledger, lambda: self.loaded.table)
        # Reloads go through `configure`, which a subclass may override.
        self._configure = self.loader.configure
        self.loader.configure = self.configure  # type: ignore[method-assign]

    @property
    def broken(self) -> bool:
        return self.tasks.broken

    @broken.setter
    def broken(self, broken: bool) -> None:
        self.tasks.broken = broken

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self.tasks.spawn(work)

    async def configure(self, configuration: Configuration) -> None:
        await self._configure(configuration)

    def record(self, trace: Trace) -> None:
        # With no answer in the result, the observers read nothing but the trace.
        unread: Any = None
        publish(self.observers, TurnResult(trace, msgspec.json.encode(trace), unread, unread, None))
