"""A RoutingDecision in a namespace that a Caller lists, which steers that caller alone."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeGuard

from saar_router.resources._caller import Caller, Namespace
from saar_router.resources.base import Metadata
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.match import Conditions


class TeamMetadata(Metadata):
    namespace: Namespace


class TeamDecision(RoutingDecision):
    metadata: TeamMetadata

    @property
    def name(self) -> str:
        return team_name(self.metadata.namespace, self.metadata.name)


def team_name(namespace: str, name: str) -> str:
    """No object's own name has a slash, so teams cannot clash with each other or the platform."""
    return f"{namespace}/{name}"


def is_team_name(name: str) -> bool:
    return "/" in name


def is_of_team(resource: object) -> TypeGuard[TeamDecision]:
    return isinstance(resource, TeamDecision)


def of_team(decision: RoutingDecision, namespace: str) -> TeamDecision:
    metadata = TeamMetadata(**dict(decision.metadata), namespace=namespace)
    fields: dict[str, Any] = dict(decision) | {"metadata": metadata}
    return TeamDecision.model_construct(**fields)


def callers_by_namespace(callers: Iterable[Caller]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for caller in callers:
        for namespace in dict.fromkeys(caller.spec.namespaces):
            found.setdefault(namespace, []).append(caller.name)
    return found


def namespace_of(manifest: dict[Any, Any]) -> str:
    metadata = manifest.get("metadata")
    return str(metadata.get("namespace") or "") if isinstance(metadata, dict) else ""


def conditions_of(decision: RoutingDecision) -> Iterator[Conditions]:
    for match in decision.spec.matches:
        for clause in (match, *match.all_of):
            yield from filter(None, (clause, clause.not_))
