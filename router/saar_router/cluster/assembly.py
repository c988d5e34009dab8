"""A router's configuration, put together from what the operator published."""

import base64
import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from cachetools import TTLCache

from saar_router.cluster._contract.names import ROUTING_MAP
from saar_router.cluster._contract.routing_map import (
    AnyResource,
    Entry,
    Key,
    calibration_of,
    key_ref,
    key_slot,
    read_entries,
    require_format,
)
from saar_router.cluster._kube.kinds import Object
from saar_router.resources.configuration import Configuration, ConfigurationError
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.pool import ModelPool

log = logging.getLogger(__name__)

RETRY_SECONDS = 300
"""Loading may mean a download, so what the router refused is not offered with every change."""


class _Part(NamedTuple):
    entry: Entry
    resource: AnyResource
    api_key: str | None
    calibration: bytes | None


class Assembly:
    """An object that cannot be loaded stays as it last was, and holds up no other."""

    def __init__(self) -> None:
        self._loaded: dict[Key, _Part] | None = None
        self._refused: TTLCache[Key, _Part] = TTLCache(math.inf, RETRY_SECONDS)

    async def load(
        self,
        config_maps: Mapping[str, Object],
        keys: Object | None,
        use: Callable[[Configuration], Awaitable[None]],
    ) -> None:
        loaded = self._loaded or {}
        parts: dict[Key, _Part] = {}

        def hold_back(key: Key, cause: object) -> None:
            log.warning("The latest %s is not loaded: %s", key, cause)
            parts.pop(key, None)
            if key in loaded:
                parts[key] = loaded[key]

        for key, entry in read_entries(config_maps[ROUTING_MAP]).items():
            known = loaded.get(key)
            try:
                resource = known.resource if known and known.entry == entry else entry.resource()
                parts[key] = _Part(
                    entry, resource, _api_key(resource, keys), _calibration(resource, config_maps)
                )
            except ConfigurationError as error:
                hold_back(key, error)
            else:
                if self._refused.get(key) == parts[key]:
                    hold_back(key, "it was refused before")

        while parts != self._loaded:
            try:
                await use(_configuration(parts))
                self._loaded = parts
            except ConfigurationError as error:
                changed = [key for key, part in parts.items() if part != loaded.get(key)]
                blamed = {key: f for key in changed for f in error.faults if f"{key}:" in f}
                if not blamed:
                    raise
                for key, fault in blamed.items():
                    self._refused[key] = parts[key]
                    hold_back(key, fault)


def _configuration(parts: Mapping[Key, _Part]) -> Configuration:
    named = [(key.name, part) for key, part in parts.items()]
    return Configuration(
        pools={n: p.resource for n, p in named if isinstance(p.resource, ModelPool)},
        decisions={n: p.resource for n, p in named if isinstance(p.resource, RoutingDecision)},
        pool_keys={n: p.api_key for n, p in named if p.api_key is not None},
        calibrations={n: p.calibration for n, p in named if p.calibration is not None},
    )


def _api_key(resource: AnyResource, keys: Object | None) -> str | None:
    ref = key_ref(resource)
    if ref is None:
        return None
    if keys is None or key_slot(ref) not in keys.get("data", ()):
        raise ConfigurationError("its API key has not arrived")
    require_format(keys)
    return base64.b64decode(keys["data"][key_slot(ref)]).decode()


def _calibration(resource: AnyResource, config_maps: Mapping[str, Object]) -> bytes | None:
    try:
        return calibration_of(resource, config_maps)
    except ConfigurationError as error:
        log.warning("%s uses the default demand estimate: %s", resource.name, error)
        return None
