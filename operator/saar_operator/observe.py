"""Reading the namespace.

Each round lists afresh and watches only wake it. So a missed event can delay a round, but no
round acts on a stale copy, least of all of its own last writes.
"""

import asyncio

from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster._contract import names
from saar_router.cluster._contract.pods import is_terminating
from saar_router.cluster._kube.api import Api
from saar_router.cluster._kube.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    MODEL_POOL,
    POD,
    ROUTING_DECISION,
    SECRET,
    SERVICE,
    Kind,
    Object,
)


async def observe(api: Api) -> Snapshot:
    async def listed(kind: Kind, **selectors: str) -> dict[str, Object]:
        # The API server leaves the kind out of the items of a built-in list.
        typed = {"apiVersion": kind.api_version, "kind": kind.name}
        listing = await api.list(kind, **selectors)
        return {name: typed | item for name, item in listing.objects.items()}

    async def named(kind: Kind, name: str) -> dict[str, Object]:
        return await listed(kind, fieldSelector=f"metadata.name={name}")

    (
        pools,
        decisions,
        secrets,
        routing,
        keys,
        deployments,
        services,
        pods,
        routers,
    ) = await asyncio.gather(
        listed(MODEL_POOL),
        listed(ROUTING_DECISION),
        listed(SECRET, labelSelector=names.selector(names.SECRET_LABELS)),
        named(CONFIG_MAP, names.ROUTING_MAP),
        named(SECRET, names.POOL_KEYS_SECRET),
        listed(DEPLOYMENT),
        listed(SERVICE),
        listed(POD, labelSelector=names.POOL_LABEL),
        listed(POD, labelSelector=names.selector(names.ROUTER_LABELS)),
    )
    calibrations: dict[str, Object] = {}
    for name in filter(None, set(map(calibration_map_name, decisions.values()))):
        calibrations |= await named(CONFIG_MAP, name)
    return Snapshot(
        pools={name: item for name, item in pools.items() if not is_terminating(item)},
        decisions={name: item for name, item in decisions.items() if not is_terminating(item)},
        secrets=secrets,
        calibration_maps=calibrations,
        routing_map=routing.get(names.ROUTING_MAP),
        pool_keys=keys.get(names.POOL_KEYS_SECRET),
        deployments=deployments,
        services=services,
        pool_pods=list(pods.values()),
        router_pods=list(routers.values()),
    )


def calibration_map_name(decision: Object) -> str | None:
    calibration = decision["spec"].get("selector", {}).get("calibration", {})
    name: str | None = calibration.get("configMapKeyRef", {}).get("name")
    return name
