"""Sums the routers' samples as they come, so that more routers do not slow a report."""

from collections import defaultdict
from dataclasses import dataclass, field

from saar_router.server._dashboard.fleet.sample import SAMPLE_SECONDS, PoolSample, Sample, Turns
from saar_router.server._dashboard.fleet.shapes import Pace, Series

KEPT_SECONDS = 900
STEP_SECONDS = 5 * SAMPLE_SECONDS
_MINUTE = 60


@dataclass(slots=True)
class _Sums:
    turns: Turns = field(default_factory=Turns)
    waiting: int = 0
    kv_demand: float | None = None

    def add(self, other: "_Sums | PoolSample") -> None:
        self.waiting = max(self.waiting, other.waiting)
        if other.kv_demand is not None:
            self.kv_demand = max(self.kv_demand or 0, other.kv_demand)
        if other.turns:
            self.turns.add(other.turns)


class History:
    """Times are by this process's wall clock."""

    def __init__(self) -> None:
        self.served_at: dict[tuple[str, str], float] = {}
        """When each pool's replica last served a call for any router."""
        self._slots = defaultdict[int, defaultdict[str, _Sums]](lambda: defaultdict(_Sums))

    def add(self, at: float, sample: Sample) -> None:
        slot = self._slots[_floor(at, SAMPLE_SECONDS)]
        for name, pool in sample.pools.items():
            slot[name].add(pool)
            for replica, told in pool.replicas.items():
                if told.served_at > self.served_at.get((name, replica), 0):
                    self.served_at[name, replica] = told.served_at

    def forget_old(self, now: float) -> None:
        oldest = now - KEPT_SECONDS
        for at in [at for at in self._slots if at < oldest]:
            del self._slots[at]
        self.served_at = {place: at for place, at in self.served_at.items() if at >= oldest}

    def times(self, now: float) -> range:
        first = min(self._slots, default=now)
        return range(_floor(first, STEP_SECONDS), int(now) + 1, STEP_SECONDS)

    def of_pool(self, name: str, present: PoolSample, now: float) -> tuple[Pace, Pace, Series]:
        """Its last minute, the minutes before, and its series. `present` is yet to be added."""
        recent, earlier, steps = Turns(), Turns(), defaultdict[int, _Sums](_Sums)
        kept = [(at, slot[name]) for at, slot in self._slots.items() if name in slot]
        found: list[tuple[float, _Sums | PoolSample]] = [*kept, (now, present)]
        for at, sums in found:
            steps[_floor(at, STEP_SECONDS)].add(sums)
            if sums.turns:
                (recent if now - at < _MINUTE else earlier).add(sums.turns)
        series = Series()
        for time in self.times(now):
            step = steps.get(time)
            # A step that has only begun would read as a fall in traffic.
            is_whole = time + STEP_SECONDS + SAMPLE_SECONDS <= now
            rate = step.turns.served * _MINUTE / STEP_SECONDS if step and is_whole else None
            series.turns_per_minute.append(rate)
            series.first_byte_ms.append(_pace(step.turns).first_byte_ms if step else None)
            series.waiting.append(step.waiting if step else None)
            series.kv_demand_share.append(step.kv_demand if step else None)
        return _pace(recent), _pace(earlier), series


def _floor(time: float, seconds: int) -> int:
    return int(time // seconds * seconds)


def _pace(turns: Turns) -> Pace:
    served, prompt = turns.served, turns.prompt_tokens
    return Pace(
        turns=served,
        failed=turns.failed,
        first_byte_ms=round(turns.first_byte_ms / served, 1) if served else None,
        queue_ms=round(turns.queue_ms / served, 1) if served else None,
        cached_share=round(turns.cached_tokens / prompt, 4) if prompt else None,
    )
