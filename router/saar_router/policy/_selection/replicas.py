"""Which replica of a pool takes a turn."""

from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool, Replica

# A warm cache is worth some queueing, so only a marked imbalance moves a session.
OVERLOAD_FACTOR = 2
OVERLOAD_SLACK = 16


def untried(situation: Situation, pool: Pool) -> list[Replica]:
    failed = situation.failed.get(pool.name)
    return [r for r in pool.replicas if r.id not in failed] if failed else pool.replicas


def pick_replica(situation: Situation, pool: Pool, warm: str, *, draining: bool) -> Replica | None:
    """The `warm` replica while it is fit, else the least loaded.

    Ejected replicas come last, and so do draining ones, where `draining` allows them at all.
    """
    replicas = [r for r in untried(situation, pool) if draining or not r.draining]
    if len(replicas) <= 1:
        return replicas[0] if replicas else None
    best = min((not r.healthy, r.draining) for r in replicas)
    replicas = [r for r in replicas if (not r.healthy, r.draining) == best]
    least = min(r.load for r in replicas)
    for replica in replicas:
        if replica.id == warm and replica.load <= least * OVERLOAD_FACTOR + OVERLOAD_SLACK:
            return replica
    idlest = [r for r in replicas if r.load == least]
    # The low digits of the draw, since Random has used the high ones to pick the pool.
    return idlest[int(situation.turn.draw * 2**32) % len(idlest)]
