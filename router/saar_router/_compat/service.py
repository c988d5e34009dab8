"""`Service` with the attributes that now belong to its loader and its tasks."""

from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

from saar_router.resources.configuration import Configuration
from saar_router.server._process import service


def _of_loaded(field: str) -> property:
    def assign(self: service.Service, value: Any) -> None:
        self.loader.loaded = replace(self.loaded, **{field: value})

    return property(lambda self: getattr(self.loaded, field), assign)


class Service(service.Service):
    configuration = _of_loaded("configuration")
    table = _of_loaded("table")
    api_keys = _of_loaded("api_keys")
    configured = _of_loaded("ready")

    @property
    def broken(self) -> bool:
        return self.tasks.broken

    @broken.setter
    def broken(self, broken: bool) -> None:
        self.tasks.broken = broken

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self.tasks.spawn(work)

    async def configure(self, configuration: Configuration) -> None:
        await self.loader.configure(configuration)
