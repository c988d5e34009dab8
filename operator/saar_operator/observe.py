"""Reading the namespace.

Each round lists afresh and watches only wake it. So a missed event can delay a round, but no
round acts on a stale copy, least of all of its own last writes.
"""

import asyncio
from http import HTTPStatus
from typing import Any

from saar_operator.plan.snapshot import _OWNED_KINDS, Snapshot
from saar_router.cluster._contract import names
from saar_router.cluster._contract.pods import is_terminating
from saar_router.cluster._kube.api import Api, ApiError
from saar_router.cluster._kube.kinds import (
    CONFIG_MAP,
    OPTIONAL_KINDS,
    POD,
    RESOURCE_KINDS,
    SECRET,
    Kind,
    Object,
)
from saar_router.resources._kinds import KINDS


async def observe(api: Api) -> Snapshot:
    async def listed(kind: Kind, **selectors: str) -> dict[str, Object]:
        # The API server leaves the kind out of the items of a built-in list.
        typed = {"apiVersion": kind.api_version, "kind": kind.name}
        listing = await api.list(kind, **selectors)
        return {name: typed | item for name, item in listing.objects.items()}

    async def named(kind: Kind, name: str) -> dict[str, Object]:
        return await listed(kind, fieldSelector=f"metadata.name={name}")

    async def not_deleted(kind: Kind) -> dict[str, Object]:
        try:
            items = await listed(kind)
        except ApiError as error:
            if kind in OPTIONAL_KINDS and error.status == HTTPStatus.NOT_FOUND:
                return {}
            raise
        return {name: item for name, item in items.items() if not is_terminating(item)}

    whole = {KINDS[kind.name].attribute: not_deleted(kind) for kind in RESOURCE_KINDS}
    whole |= {attribute: listed(kind) for kind, attribute in _OWNED_KINDS.items()}
    secrets, routing, keys, pods, routers, *lists = await asyncio.gather(
        listed(SECRET, labelSelector=names.selector(names.SECRET_LABELS)),
        named(CONFIG_MAP, names.ROUTING_MAP),
        named(SECRET, names.POOL_KEYS_SECRET),
        listed(POD, labelSelector=names.POOL_LABEL),
        listed(POD, labelSelector=names.selector(names.ROUTER_LABELS)),
        *whole.values(),
    )
    found: dict[str, Any] = dict(zip(whole, lists, strict=True))
    calibrations: dict[str, Object] = {}
    for name in filter(None, set(map(calibration_map_name, found["decisions"].values()))):
        calibrations |= await named(CONFIG_MAP, name)
    return Snapshot(
        secrets=secrets,
        calibration_maps=calibrations,
        routing_map=routing.get(names.ROUTING_MAP),
        pool_keys=keys.get(names.POOL_KEYS_SECRET),
        pool_pods=list(pods.values()),
        router_pods=list(routers.values()),
        **found,
    )


def calibration_map_name(decision: Object) -> str | None:
    calibration = decision["spec"].get("selector", {}).get("calibration", {})
    name: str | None = calibration.get("configMapKeyRef", {}).get("name")
    return name
