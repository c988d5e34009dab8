"""Keeps what is loaded in step with its sources: the manifests or the cluster, and the keys."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from saar_router._embeddings.embedder import Embedder
from saar_router._warnings.review import warnings
from saar_router.policy.routes import RoutingTable
from saar_router.policy.state import Pool
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import Key
from saar_router.resources.configuration import Configuration, ConfigurationError
from saar_router.resources.files import FileLoad, manifest_files
from saar_router.resources.parsing import suggest
from saar_router.server._callers.access import ApiKeys
from saar_router.server._loaded import Loaded
from saar_router.server._process.reloading import PartlyLoaded, Reloader
from saar_router.server._process.tasks import Tasks
from saar_router.server.settings import Settings
from saar_router.server.sources import faults_of
from saar_router.upstream._calls.probes import Prober
from saar_router.upstream._fleet.fleet import Fleet

_FIRST_PROBE_SECONDS = 1

log = logging.getLogger(__name__)


class Loader:
    def __init__(
        self,
        settings: Settings,
        fleet: Fleet,
        prober: Prober,
        embedder: Embedder,
        on_reload: Callable[[str, bool], None],
    ) -> None:
        """`on_reload` is told the source, and whether loading it failed."""
        self.loaded = Loaded()
        self.followers: list[Callable[[Configuration], Awaitable[None]]] = []
        """They get each good configuration just before it is in force."""
        self._settings = settings
        self._fleet = fleet
        self._prober = prober
        self._embedder = embedder
        self._on_reload = on_reload
        self._paths = [Path(path) for path in settings.paths]
        self._calibration_files: list[Path] = []
        self._keyless: set[str] = set()

    async def follow_sources(self, tasks: Tasks) -> None:
        reloaders = []
        if keys_file := self._settings.api_keys_file:
            note = partial(self._on_reload, "api_keys")
            reloaders.append(Reloader("API keys", lambda: [Path(keys_file)], self._load_keys, note))
        if self._settings.jwt_issuer:
            self._follow_issuer(tasks)
        if namespace := self._settings.namespace:
            # Only a router in a cluster pays for importing the Kubernetes client.
            from saar_router.cluster.follow import follow_cluster

            note = partial(self._on_reload, "cluster")
            discover = self._fleet.discover
            tasks.spawn(follow_cluster(namespace, self.configure, discover, on_reload=note))
        else:
            note = partial(self._on_reload, "files")
            reloaders.append(Reloader("configuration", self._watched_files, self._load_files, note))
        for reloader in reloaders:
            await reloader.load()
            tasks.spawn(reloader.run())

    async def configure(self, configuration: Configuration) -> None:
        """Raises ConfigurationError, and then keeps the configuration that it has."""
        pools = {name: Pool(name, pool.spec) for name, pool in configuration.pools.items()}
        table = await asyncio.to_thread(RoutingTable, configuration, pools)
        for route in table.routes.values():
            try:
                await self._embedder.prepare(route.matcher.examples)
            except ConfigurationError as error:
                fault = Finding(subject=Key("RoutingDecision", route.name), message=str(error))
                raise ConfigurationError(fault) from None
        for follow in self.followers:
            await follow(configuration)
        self._fleet.configure(configuration, pools)
        self.loaded = replace(self.loaded, configuration=configuration, table=table)
        self._warn_of_keyless_callers()
        if not self.loaded.ready:
            await self._prober.first_look(_FIRST_PROBE_SECONDS)
            self.loaded = replace(self.loaded, ready=True)

    def _warn_of_keyless_callers(self) -> None:
        """A misspelt name would leave its team without limits."""
        loaded = self.loaded
        keyed = loaded.api_keys.names if loaded.api_keys else set()
        keyless = {
            name
            for name, caller in loaded.configuration.callers.items()
            if name not in keyed and not (loaded.tokens and caller.spec.claims)
        }
        for name in sorted(keyless - self._keyless):
            hint = suggest(name, sorted(keyed))
            log.warning("Caller %s applies to no one: no API key has this name%s", name, hint)
        self._keyless = keyless

    def _follow_issuer(self, tasks: Tasks) -> None:
        from saar_router.server._callers.issuer import Issuer
        from saar_router.server._callers.tokens import Tokens

        settings, note = self._settings, partial(self._on_reload, "jwt_keys")
        assert settings.jwt_issuer and settings.jwt_audience, "`saar serve` requires both"
        issuer = Issuer(settings.jwt_issuer, settings.jwt_jwks_url, note)
        self.loaded = replace(self.loaded, tokens=Tokens(issuer, settings.jwt_audience))
        tasks.spawn(issuer.run())

    async def _load_keys(self) -> None:
        file = Path(self._settings.api_keys_file or "")
        keys = await asyncio.to_thread(ApiKeys, file, self.loaded.api_keys)
        self.loaded = replace(self.loaded, api_keys=keys)
        if not keys:
            log.warning("%s holds no key, so every key is refused", file)
        if keys.faults:
            raise PartlyLoaded(*keys.faults)

    def _watched_files(self) -> list[Path]:
        return manifest_files(self._paths) + self._calibration_files

    async def _load_files(self) -> None:
        load = await asyncio.to_thread(FileLoad, self._paths)
        self._calibration_files = load.calibration_files
        if faults := await asyncio.to_thread(faults_of, load) + load.unresolved:
            raise ConfigurationError(*faults)
        await self.configure(load.configuration)
        for warning in warnings(load.configuration):
            log.warning("%s", warning)
