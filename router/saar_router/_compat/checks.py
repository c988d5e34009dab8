"""`resources.checks`, whose findings are strings."""

from collections.abc import Collection, Iterator

from saar_router._warnings import review
from saar_router.resources import _references
from saar_router.resources.configuration import Configuration
from saar_router.resources.decision import RoutingDecision


def missing_pools(decision: RoutingDecision, pool_names: Collection[str]) -> list[str]:
    return [fault.detail for fault in _references.missing_pools(decision, pool_names)]


def shadowed_models(decision: RoutingDecision, pool_names: Collection[str]) -> list[str]:
    return [fault.detail for fault in _references.shadowed_models(decision, pool_names)]


def warnings(configuration: Configuration) -> Iterator[str]:
    return map(str, review.warnings(configuration))
