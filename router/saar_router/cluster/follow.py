"""A router's watch on its namespace. It needs the API server, and not the operator."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from saar_router.cluster._contract import names
from saar_router.cluster._contract.pods import pool_of, replica_of
from saar_router.cluster._kube.api import Api, connect, find_credentials
from saar_router.cluster._kube.kinds import CONFIG_MAP, POD, SECRET, Object
from saar_router.cluster._kube.mirror import Mirror
from saar_router.cluster.assembly import RETRY_SECONDS, Assembly
from saar_router.policy.state import Replica
from saar_router.resources.configuration import Configuration, ConfigurationError

log = logging.getLogger(__name__)


def follow_cluster(
    namespace: str,
    on_configuration: Callable[[Configuration], Awaitable[None]],
    on_replicas: Callable[[Mapping[str, Sequence[Replica]]], None],
    watch_seconds: int = 20,
    on_reload: Callable[[bool], None] = lambda failed: None,
) -> Coroutine[Any, Any, None]:
    """Raises ConfigurationError at once without credentials. The coroutine runs until cancelled.

    `watch_seconds` bounds how long a stalled watch goes unnoticed. `on_reload` is told whether
    a load failed, in whole or in part.
    """
    connection = connect(find_credentials(), namespace)
    return _follow(connection, on_configuration, on_replicas, watch_seconds, on_reload)


async def _follow(
    connection: AbstractAsyncContextManager[Api],
    on_configuration: Callable[[Configuration], Awaitable[None]],
    on_replicas: Callable[[Mapping[str, Sequence[Replica]]], None],
    watch_seconds: int,
    on_reload: Callable[[bool], None],
) -> None:
    inputs_changed = asyncio.Event()
    assembly = Assembly()
    offered = Configuration()

    def announce_replicas() -> None:
        on_replicas(replicas_by_pool(pods.objects.values(), offered))

    async def offer(configuration: Configuration) -> None:
        nonlocal offered
        offered = configuration
        announce_replicas()
        await on_configuration(configuration)

    pods = Mirror(POD, announce_replicas, labelSelector=names.POOL_LABEL)
    config_maps = Mirror(CONFIG_MAP, inputs_changed.set)
    keys = Mirror(
        SECRET, inputs_changed.set, fieldSelector=f"metadata.name={names.POOL_KEYS_SECRET}"
    )
    async with connection as api, asyncio.TaskGroup() as tasks:
        for mirror in (pods, config_maps, keys):
            tasks.create_task(mirror.run(api, watch_seconds))
        for mirror in (pods, config_maps, keys):
            await mirror.listed.wait()
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(inputs_changed.wait(), RETRY_SECONDS)
            inputs_changed.clear()
            if names.ROUTING_MAP not in config_maps.objects:
                log.warning("Waiting for the operator to write ConfigMap %s", names.ROUTING_MAP)
                continue
            failed = True
            try:
                secret = keys.objects.get(names.POOL_KEYS_SECRET)
                await assembly.load(config_maps.objects, secret, offer)
                failed = assembly.holds_back
            except ConfigurationError as error:
                log.error("Keeping the last good configuration: %s", error)
            except Exception:
                # Every router reads the same objects, so a crash here would take them all down.
                log.exception("Keeping the last good configuration")
            on_reload(failed)


def replicas_by_pool(
    pods: Iterable[Object], configuration: Configuration
) -> dict[str, list[Replica]]:
    replicas: dict[str, list[Replica]] = {}
    for pod in pods:
        pool = configuration.pools.get(pool_of(pod))
        model = pod["metadata"].get("annotations", {}).get(names.MODEL_ANNOTATION)
        # A pool that was made anew with another model must not inherit the old one's pods.
        if pool and pool.spec.model != model:
            continue
        if replica := replica_of(pod):
            replicas.setdefault(pool_of(pod), []).append(replica)
    return replicas
