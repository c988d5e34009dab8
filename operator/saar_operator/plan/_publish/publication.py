"""The ConfigMap and the Secret that the routers read."""

import base64

from saar_operator.plan._ownership import reference_to
from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._publish.secrets import pool_secrets
from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster._contract import names
from saar_router.cluster._contract.pods import is_terminating
from saar_router.cluster._contract.routing_map import (
    FORMAT_ANNOTATION,
    FORMAT_VERSION,
    key_slot,
    map_data,
)
from saar_router.cluster._kube.kinds import Object


def routing_map(routing: Routing, snapshot: Snapshot) -> Object:
    return _manifest("ConfigMap", names.ROUTING_MAP, map_data(routing.entries), snapshot)


def pool_keys(routing: Routing, snapshot: Snapshot) -> Object:
    """Copies, so that the routers, which face clients, may read no other Secret."""
    data = {
        key_slot(ref): base64.b64encode(value.encode()).decode()
        for pool in routing.pools.values()
        for ref, value in pool_secrets(pool, snapshot.secrets).items()
    }
    return _manifest("Secret", names.POOL_KEYS_SECRET, data, snapshot)


def router_deployments(snapshot: Snapshot) -> list[Object]:
    return [
        deployment
        for deployment in snapshot.deployments.values()
        if names.ROUTER_LABELS.items() <= deployment["metadata"].get("labels", {}).items()
        and not is_terminating(deployment)
    ]


def _manifest(kind: str, name: str, data: dict[str, str], snapshot: Snapshot) -> Object:
    return {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {
            "name": name,
            "labels": names.MANAGED_LABELS,
            "annotations": {FORMAT_ANNOTATION: FORMAT_VERSION},
            "ownerReferences": [reference_to(owner) for owner in router_deployments(snapshot)],
        },
        "data": data,
    }
