"""Warnings about one caller."""

from collections.abc import Iterator, Mapping
from functools import partial

from saar_router.resources._caller import Caller
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import key_of
from saar_router.resources.pool import ModelPool, Price


def caller_warnings(caller: Caller, pools: Mapping[str, ModelPool]) -> Iterator[Finding]:
    if (budget := caller.spec.budget) is None:
        return
    at = partial(Finding, subject=key_of(caller))
    if pools and all(pool.spec.price == Price() for pool in pools.values()):
        yield at(field="spec.budget", message="no pool has a price, so nothing counts as spent")
    for name in budget.downgrade_to:
        if name in pools and not pools[name].spec.admits(caller.name):
            message = f"pool {name} leaves this caller out of its allowedCallers"
            yield at(field="spec.budget.downgradeTo", message=message)
