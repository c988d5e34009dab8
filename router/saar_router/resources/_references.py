"""Faults that show only between objects."""

from collections.abc import Collection

from saar_router.resources._caller import Caller
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import key_of
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.parsing import suggest


def missing_pools(resource: RoutingDecision | Caller, pool_names: Collection[str]) -> list[Finding]:
    return [
        Finding(
            subject=key_of(resource),
            message=f"no ModelPool is named {name}{suggest(name, list(pool_names))}",
        )
        for name in resource.spec.pool_names
        if name not in pool_names
    ]


def shadowed_models(decision: RoutingDecision, pool_names: Collection[str]) -> list[Finding]:
    return [
        Finding(
            subject=key_of(decision),
            field="spec.models",
            message=f"{name} is also a ModelPool, which would take its requests; rename one",
        )
        for name in decision.spec.models
        if name in pool_names
    ]
