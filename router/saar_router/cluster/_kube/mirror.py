"""A copy of some objects that a watch keeps current."""

import asyncio
import logging
from collections.abc import Callable
from http import HTTPStatus

from saar_router.cluster._kube.api import Api, ApiError
from saar_router.cluster._kube.kinds import Kind, Object

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 4


class Mirror:
    def __init__(self, kind: Kind, on_change: Callable[[], None], **selectors: str) -> None:
        self._kind = kind
        self._on_change = on_change
        self._selectors = selectors
        self.objects: dict[str, Object] = {}
        self.listed = asyncio.Event()

    async def run(self, api: Api, watch_seconds: int) -> None:
        """After any fault it lists again, which finds the deletions that the watch missed."""
        pause = FIRST_PAUSE_SECONDS
        while True:
            try:
                self.objects, version = await api.list(self._kind, **self._selectors)
                self.listed.set()
                self._on_change()
                while True:
                    version = await self._watch(api, version, watch_seconds)
                    pause = FIRST_PAUSE_SECONDS
                    await asyncio.sleep(pause)
            except ApiError as error:
                if error.status != HTTPStatus.GONE:
                    log.warning("Watching %s again in %g s: %s", self._kind.plural, pause, error)
            except Exception:
                log.exception("Watching %s again in %g s", self._kind.plural, pause)
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    async def _watch(self, api: Api, version: str, seconds: int) -> str:
        async for change, item in api.watch(self._kind, version, seconds, **self._selectors):
            version = item["metadata"]["resourceVersion"]
            if change == "BOOKMARK":
                continue
            if change == "DELETED":
                self.objects.pop(item["metadata"]["name"], None)
            else:
                self.objects[item["metadata"]["name"]] = item
            self._on_change()
        return version
