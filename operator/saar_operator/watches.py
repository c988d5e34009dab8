"""The kopf side: watches that wake the reconciler, and the health endpoint.

Event handlers leave no finalizer or annotation on an object, so nothing waits for the operator.
"""

from typing import Any

import kopf
from kubernetes.client import Configuration as Credentials

from saar_operator._kopf_session import kopf_session
from saar_operator.plan.snapshot import _OWNED_KINDS
from saar_operator.reconciler import Reconciler
from saar_router.cluster._contract import names
from saar_router.cluster._kube.api import REQUEST_SECONDS
from saar_router.cluster._kube.kinds import CONFIG_MAP, POD, RESOURCE_KINDS, SECRET, Kind


async def watch(
    reconciler: Reconciler,
    credentials: Credentials,
    namespace: str,
    watch_seconds: int,
    health_port: int | None,
    ipv6: bool = False,
) -> None:
    """Returns on SIGTERM or SIGINT."""
    host = "[::]" if ipv6 else "0.0.0.0"
    await kopf.operator(
        registry=_handlers(reconciler, credentials),
        settings=_settings(watch_seconds),
        namespaces=[namespace],
        standalone=True,
        identity=names.OPERATOR,  # type: ignore[arg-type]
        liveness_endpoint=f"http://{host}:{health_port}/healthz" if health_port else None,
    )


def _settings(watch_seconds: int) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # Scanning needs rights across the cluster.
    settings.posting.enabled = False
    settings.networking.request_timeout = REQUEST_SECONDS
    settings.networking.error_backoffs = (0.5, 1, 2, 4, 4, 4)  # Then a watch starts over.
    settings.watching.reconnect_backoff = 1
    settings.watching.server_timeout = watch_seconds
    settings.watching.client_timeout = watch_seconds + 2
    settings.watching.label_selectors["v1", SECRET.plural] = names.selector(names.SECRET_LABELS)
    return settings


def _handlers(reconciler: Reconciler, credentials: Credentials) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    generations: dict[str, int] = {}

    def on(kind: Kind, **filters: Any) -> Any:
        return kopf.on.event(kind.api_version, kind.plural, registry=registry, **filters)

    async def resource_changed(event: kopf.RawEvent, **_: Any) -> None:
        metadata: Any = event["object"]["metadata"]
        seen = generations.pop(metadata["uid"], None)
        if event["type"] != "DELETED":
            generations[metadata["uid"]] = metadata["generation"]
        if generations.get(metadata["uid"]) != seen:  # A status write changes no generation.
            reconciler.publishing.wake()

    async def publish(**_: Any) -> None:
        reconciler.publishing.wake()

    async def tend(**_: Any) -> None:
        reconciler.tending.wake()

    for kind in RESOURCE_KINDS:
        on(kind)(resource_changed)
    on(SECRET)(publish)
    on(CONFIG_MAP)(tend)
    on(POD, labels=names.ROUTER_LABELS, id="router")(tend)
    for kind in (POD, *_OWNED_KINDS):
        on(kind, labels={names.POOL_LABEL: kopf.PRESENT})(tend)

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        session = kopf_session(credentials)
        return kopf.AiohttpSession(server=credentials.host, aiohttp_session=session)

    @kopf.on.probe(registry=registry)
    async def rounds(**_: Any) -> str:
        if reconciler.publishing.is_stuck or reconciler.tending.is_stuck:
            raise kopf.PermanentError("a round has stopped making progress")
        return "ok"

    return registry
