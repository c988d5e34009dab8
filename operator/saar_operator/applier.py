"""Server-side apply that sends nothing while neither side has changed."""

import hashlib
import logging

import msgspec
from cachetools import LRUCache

from saar_router.cluster._kube.api import Api
from saar_router.cluster._kube.kinds import Object

log = logging.getLogger(__name__)


class Applier:
    """Compares the live object with what the last apply returned.

    Comparing it with the manifest would take defaults and mutating webhooks for drift.
    """

    def __init__(self, api: Api) -> None:
        self._api = api
        self._settled: LRUCache[tuple[str, str], bytes] = LRUCache(20_000)

    def is_current(self, manifest: Object, live: Object | None) -> bool:
        return live is not None and self._settled.get(_key(manifest)) == _digest(manifest, live)

    async def apply(self, manifest: Object, live: Object | None) -> Object:
        if live and self.is_current(manifest, live):
            return live
        applied = await self._api.apply(manifest)
        self._settled[_key(manifest)] = _digest(manifest, applied)
        if not live or _digest(manifest, live) != _digest(manifest, applied):
            log.info("Applied %s %s", *_key(manifest))
        return applied


def _key(manifest: Object) -> tuple[str, str]:
    return manifest["kind"], manifest["metadata"]["name"]


def _digest(manifest: Object, live: Object) -> bytes:
    metadata = [live["metadata"].get(name) for name in manifest["metadata"]]
    content = [manifest, live["metadata"]["uid"], metadata, live.get("spec"), live.get("data")]
    return hashlib.sha256(msgspec.json.encode(content, order="sorted")).digest()
