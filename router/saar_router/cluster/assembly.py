"""A router's configuration, put together from what the operator published."""

import asyncio
import base64
import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from cachetools import TTLCache

from saar_router._warnings.review import warnings
from saar_router.cluster._contract.names import ROUTING_MAP
from saar_router.cluster._contract.routing_map import (
    Entry,
    calibration_of,
    key_slot,
    read_entries,
    require_format,
    secret_refs,
)
from saar_router.cluster._kube.kinds import Object
from saar_router.resources._bases import with_bases
from saar_router.resources._external import secret_name
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import KINDS, AnyResource, Key
from saar_router.resources.configuration import Configuration, ConfigurationError

log = logging.getLogger(__name__)

RETRY_SECONDS = 300
"""Loading may mean a download, so what the router refused is not offered with every change."""


class _Part(NamedTuple):
    entry: Entry
    resource: AnyResource
    secrets: Mapping[str, str]
    calibration: bytes | None


class Assembly:
    """An object that cannot be loaded stays as it last was, and holds up no other."""

    def __init__(self) -> None:
        self.holds_back = False
        """Whether the latest load left an object out, or as it was."""
        self._loaded: dict[Key, _Part] | None = None
        self._refused: TTLCache[Key, _Part] = TTLCache(math.inf, RETRY_SECONDS)
        self._warned: set[Finding] = set()

    async def load(
        self,
        config_maps: Mapping[str, Object],
        keys: Object | None,
        use: Callable[[Configuration], Awaitable[None]],
    ) -> None:
        loaded, self.holds_back = self._loaded or {}, False
        parts: dict[Key, _Part] = {}

        def hold_back(key: Key, cause: object) -> None:
            log.warning("The latest %s is not loaded: %s", key, cause)
            self.holds_back = True
            parts.pop(key, None)
            if key in loaded:
                parts[key] = loaded[key]

        for key, entry in read_entries(config_maps[ROUTING_MAP]).items():
            known = loaded.get(key)
            try:
                resource = known.resource if known and known.entry == entry else entry.resource()
                parts[key] = _Part(
                    entry, resource, _secrets(resource, keys), _calibration(resource, config_maps)
                )
            except ConfigurationError as error:
                hold_back(key, error)
            else:
                if self._refused.get(key) == parts[key]:
                    hold_back(key, "it was refused before")

        while parts != self._loaded:
            configuration = _configuration(parts)
            try:
                await use(configuration)
            except ConfigurationError as error:
                changed = [key for key, part in parts.items() if part != loaded.get(key)]
                blamed = {key: f for key in changed for f in error.findings if f.is_about(key)}
                if not blamed:
                    raise
                for key, fault in blamed.items():
                    self._refused[key] = parts[key]
                    hold_back(key, fault)
            else:
                self._loaded = parts
                await self._warn(configuration)

    async def _warn(self, configuration: Configuration) -> None:
        """Only of what is new, since a change to any object loads them all."""
        found = await asyncio.to_thread(list, warnings(configuration, in_cluster=True))
        for warning in found:
            if warning not in self._warned:
                log.warning("%s", warning)
        self._warned = set(found)


def _configuration(parts: Mapping[Key, _Part]) -> Configuration:
    named = [(key.name, part) for key, part in parts.items()]
    configuration = Configuration(
        pool_keys={name: value for _, p in named for name, value in p.secrets.items()},
        calibrations={n: p.calibration for n, p in named if p.calibration is not None},
    )
    for key, part in parts.items():
        KINDS[key.kind].held_by(configuration)[key.name] = part.resource
    return with_bases(configuration)


def _secrets(resource: AnyResource, keys: Object | None) -> dict[str, str]:
    secrets = {}
    for header, ref in secret_refs(resource).items():
        if keys is None or key_slot(ref) not in keys.get("data", ()):
            what = f"header {header}" if header else "API key"
            raise ConfigurationError(f"its {what} has not arrived")
        require_format(keys)
        value = base64.b64decode(keys["data"][key_slot(ref)]).decode()
        secrets[secret_name(resource.name, header)] = value
    return secrets


def _calibration(resource: AnyResource, config_maps: Mapping[str, Object]) -> bytes | None:
    try:
        return calibration_of(resource, config_maps)
    except ConfigurationError as error:
        log.warning("%s uses the default demand estimate: %s", resource.name, error)
        return None
