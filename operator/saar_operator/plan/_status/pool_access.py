"""Whether pools admit the callers that are sent to them."""

from collections.abc import Iterable, Sequence

from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._verdicts import Verdict


def closed_pools(
    pools: Iterable[str], callers: Sequence[str], routing: Routing, consequence: str
) -> Verdict | None:
    causes = [
        f"{pool} leaves {caller} out of its allowedCallers"
        for pool in pools
        for caller in callers
        if pool in routing.pools and not routing.pools[pool].spec.admits(caller)
    ]
    if not causes:
        return None
    return Verdict(False, "PoolNotAllowed", f"{consequence}: {'; '.join(causes)}")
