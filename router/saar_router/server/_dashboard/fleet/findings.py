"""Says why a pool is slow or does not serve."""

from collections import Counter
from collections.abc import Iterator

from saar_router.server._dashboard.fleet.shapes import PoolView, State

_TIGHT_SHARE = 0.9
_FEWEST_COMPARED = 5
_SLOWER_TIMES = 2
_NOTICED_MS = 1000
_NOTICED_CACHE_FALL = 0.2
_NOTICED_FAILED_SHARE = 0.05


def findings(pool: PoolView) -> list[str]:
    load = list(_about_load(pool))
    return [*_about_replicas(pool), *load, *(_about_size(pool) if load else ()), *_about_pace(pool)]


def _about_replicas(pool: PoolView) -> Iterator[str]:
    total = len(pool.replicas)
    if not total and pool.state is State.STARTING:
        yield "It is waking, and has no replica yet."
    elif not total and pool.state is State.DOWN:
        yield "No replica holds this adapter." if pool.base else "It has no replicas."
    unfit = Counter((r.state, r.cause) for r in pool.replicas if r.state is not State.UP)
    for (state, cause), count in unfit.items():
        verb = "is" if count == 1 else "are"
        subject = "Its replica" if total == 1 else f"{count} of {total} replicas"
        yield f"{subject} {verb} {state}" + (f": {cause}." if cause else ".")


def _about_load(pool: PoolView) -> Iterator[str]:
    if pool.waiting:
        yield f"{_turns(pool.waiting)} in its queue."
    serving = _serving(pool)
    if pool.waiting and pool.slots and serving and pool.in_flight >= pool.slots * serving:
        yield f"Every slot is taken: maxConcurrentRequests allows {pool.slots} on a replica."
    demand, capacity = pool.kv_demand_tokens or 0, pool.kv_capacity_tokens
    if capacity and demand >= _TIGHT_SHARE * capacity:
        yield f"Its sessions need {demand / capacity:.0%} of the KV cache."
    if inside := sum(replica.engine_waiting or 0 for replica in pool.replicas):
        yield f"{_turns(inside)} inside the engines."


def _about_size(pool: PoolView) -> Iterator[str]:
    serving, wanted, most = _serving(pool), pool.wanted_replicas or 0, pool.max_replicas
    if most and wanted > max(1, serving):
        limit = f", and maxReplicas is {most}" if wanted > most else ""
        yield f"Autoscaling asks for {wanted} replicas, but it has {serving} up{limit}."


def _about_pace(pool: PoolView) -> Iterator[str]:
    now, before = pool.last_minute, pool.earlier
    if now.failed > max(1, _NOTICED_FAILED_SHARE * now.turns):
        yield f"{now.failed:,} of {now.failed + now.turns:,} turns failed in the last minute."
    if (waited := now.queue_ms or 0) >= _NOTICED_MS:
        yield f"In the last minute, its turns had waited {waited / 1000:,.1f} s on average."
    if min(now.turns, before.turns) < _FEWEST_COMPARED:
        return
    slow, usual = now.first_byte_ms or 0, before.first_byte_ms or 0
    if slow >= max(_SLOWER_TIMES * usual, usual + _NOTICED_MS):
        yield f"Replies begin after {slow / 1000:,.1f} s, against {usual / 1000:,.1f} s earlier."
    hits, usual_hits = now.cached_share, before.cached_share or 0
    if hits is not None and usual_hits - hits >= _NOTICED_CACHE_FALL:
        yield f"Cache hits have fallen from {usual_hits:.0%} to {hits:.0%}."


def _serving(pool: PoolView) -> int:
    return sum(replica.state is State.UP for replica in pool.replicas)


def _turns(count: int) -> str:
    return "1 turn waits" if count == 1 else f"{count:,} turns wait"
