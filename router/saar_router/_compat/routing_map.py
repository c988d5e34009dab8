"""From when a pool had no secret but its key."""

from saar_router.cluster._contract.routing_map import secret_refs
from saar_router.resources._kinds import AnyResource
from saar_router.resources.base import KeyRef


def key_ref(resource: AnyResource) -> KeyRef | None:
    return secret_refs(resource).get("")
