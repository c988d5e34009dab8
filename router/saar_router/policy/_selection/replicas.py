"""Which replica of a pool takes a turn."""

from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool, Replica

# A warm cache is worth some queueing, so only a marked imbalance moves a session at once.
OVERLOAD_FACTOR = 2
OVERLOAD_SLACK = 16
# A smaller one has to last, and then moves one session in a few, so that they do not all rush over.
_CROWDED_FACTOR = 1.25
_CROWDED_SLACK = 3
_ONE_IN = 4
_STRIKES_TO_LEAVE = 3


def untried(situation: Situation, pool: Pool) -> list[Replica]:
    failed = situation.failed.get(pool.name)
    return [r for r in pool.replicas if r.id not in failed] if failed else pool.replicas


def pick_replica(situation: Situation, pool: Pool, warm: str, *, draining: bool) -> Replica | None:
    """The `warm` replica while it is fit, else the least loaded.

    Ejected replicas come last, and so do draining ones, where `draining` allows them at all.
    """
    replicas = [r for r in untried(situation, pool) if draining or not r.draining]
    return pick_among(replicas, warm, situation.turn.draw)


def pick_among(replicas: list[Replica], warm: str, draw: float) -> Replica | None:
    if len(replicas) <= 1:
        return replicas[0] if replicas else None
    sound, own = fittest(replicas, warm)
    least = min(r.load for r in sound)
    # The low digits of the draw, since Random has used the high ones to pick the pool.
    lot = int(draw * 2**32)
    if own:
        roomier = [r for r in sound if _is_roomier(r, own)] if lot % _ONE_IN == 1 else None
        if roomier:
            return min(roomier, key=lambda replica: replica.load)
        if own.load <= least * OVERLOAD_FACTOR + OVERLOAD_SLACK:
            return own
    idlest = [r for r in sound if r.load == least]
    return idlest[lot % len(idlest)]


def fittest(replicas: list[Replica], warm: str) -> tuple[list[Replica], Replica | None]:
    """Those that may take a new session, and the `warm` one if it may keep its own."""
    best = min((not r.available, r.draining) for r in replicas)
    replicas = [r for r in replicas if (not r.available, r.draining) == best]
    own = next((r for r in replicas if r.id == warm), None)
    # A replica that fails fast has no load, and so would draw every new session.
    sound = [r for r in replicas if not _is_suspect(r)] or replicas
    return sound, own if own and (own.strikes < _STRIKES_TO_LEAVE or own in sound) else None


def _is_suspect(replica: Replica) -> bool:
    """After its rest it gets one call at a time, until it serves one."""
    return bool(replica.strikes and (replica.resting or replica.load))


def _is_roomier(other: Replica, own: Replica) -> bool:
    return (
        not other.strikes
        and own.load >= other.load * _CROWDED_FACTOR + _CROWDED_SLACK
        and own.usual_load >= other.usual_load * _CROWDED_FACTOR + _CROWDED_SLACK
    )
