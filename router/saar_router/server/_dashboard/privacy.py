"""What a caller that is no admin sees of the pools: those it may use, and no address."""

from collections.abc import Mapping

from saar_router.memory._ledger.trace import Trace
from saar_router.policy.state import Pool
from saar_router.protocols.digest import digest
from saar_router.server._callers.access import Caller


def pools_shown_to(caller: Caller, pools: Mapping[str, Pool]) -> list[Pool]:
    """Weakest first."""
    shown = (pool for pool in pools.values() if caller.admin or pool.spec.admits(caller.name))
    return sorted(shown, key=lambda pool: (pool.spec.quality, pool.name))


def alias_of(replica_id: str) -> str:
    """The same on every router, and too short to be turned back into an address."""
    return replica_id and f"replica-{digest(replica_id)[:4]}"


def hide_addresses(trace: Trace) -> None:
    trace.replica = alias_of(trace.replica)
    for attempt in trace.failed_attempts:
        attempt.replica = alias_of(attempt.replica)
