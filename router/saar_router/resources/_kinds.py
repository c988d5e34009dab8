"""The kinds of resource.

A new kind is a row here, a mapping in each class that holds resources, and a row in the
operator's tables of statuses and of CRDs.
"""

from typing import Any, NamedTuple

from saar_router.resources._caller import Caller
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.pool import ModelPool

AnyResource = ModelPool | RoutingDecision | Caller


class ResourceKind(NamedTuple):
    schema: type[AnyResource]
    attribute: str
    """The name of its mapping in a Configuration, and in the operator's Snapshot and Routing."""

    def held_by(self, holder: object) -> Any:
        return getattr(holder, self.attribute)


KINDS = {
    "ModelPool": ResourceKind(ModelPool, "pools"),
    "RoutingDecision": ResourceKind(RoutingDecision, "decisions"),
    "Caller": ResourceKind(Caller, "callers"),
}
KIND_NAMES = " or ".join(", ".join(sorted(KINDS)).rsplit(", ", 1))


class Key(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def key_of(resource: AnyResource) -> Key:
    return Key(resource.kind, resource.name)
