"""Every warning, for `saar validate`, the router's log and the operator's status alike."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from saar_router._warnings.callers import caller_warnings
from saar_router._warnings.decisions import decision_warnings
from saar_router._warnings.pools import pool_warnings
from saar_router._warnings.queues import overflow_warnings, queue_warnings
from saar_router.resources._bases import with_bases
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import Key
from saar_router.resources._teams import is_of_team
from saar_router.resources.configuration import Configuration
from saar_router.resources.match import Match


def warnings(configuration: Configuration, *, in_cluster: bool = False) -> Iterator[Finding]:
    yield from configuration.misspellings
    for pool in configuration.pools.values():
        yield from pool_warnings(pool, in_cluster=in_cluster)
        yield from queue_warnings(pool)
    yield from _uncaught_models(configuration)
    configuration = with_bases(configuration)
    for decision in configuration.decisions.values():
        yield from decision_warnings(decision, configuration.pools)
        yield from overflow_warnings(decision, configuration.pools)
    for caller in configuration.callers.values():
        yield from caller_warnings(caller, configuration.pools)


def model_key(name: str) -> Key:
    """The subject of a warning about all the decisions that serve this name."""
    return Key("model", name)


def _uncaught_models(configuration: Configuration) -> Iterator[Finding]:
    decisions = [
        decision.spec
        for decision in configuration.decisions.values()
        if not is_of_team(decision)
        and any(ref.name in configuration.pools for ref in decision.spec.model_refs)
    ]
    caught = {
        name
        for spec in decisions
        if not spec.matches or Match() in spec.matches
        for name in spec.models
    }
    for name in dict.fromkeys(name for spec in decisions for name in spec.models):
        if name not in caught and not any(fnmatchcase(name, pattern) for pattern in caught):
            yield Finding(
                subject=model_key(name),
                message="has no catch-all decision, so unmatched requests get a 400",
            )
