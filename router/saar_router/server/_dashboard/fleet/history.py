"""Sums the routers' samples by stretch of time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from saar_router.server._dashboard.fleet.sample import Sample, Turns
from saar_router.server._dashboard.fleet.shapes import Pace, Series
from saar_router.server._dashboard.fleet.watch import KEPT_SECONDS, SAMPLE_SECONDS

STEP_SECONDS = 5 * SAMPLE_SECONDS
_MINUTE = 60


@dataclass(slots=True)
class _Step:
    turns: Turns = field(default_factory=Turns)
    waiting: int = 0
    kv_demand: float | None = None


class History:
    def __init__(self, samples: Iterable[tuple[float, Sample]], now: float) -> None:
        self.served_at = defaultdict[tuple[str, str], float](float)
        """When each pool's replica last served a call for any router."""
        self._now = now
        self._steps = defaultdict[str, defaultdict[int, _Step]](lambda: defaultdict(_Step))
        self._recent = defaultdict[str, Turns](Turns)
        self._earlier = defaultdict[str, Turns](Turns)
        for at, sample in samples:
            if now - at < KEPT_SECONDS:
                self._add(at, sample)
        last = _step_of(now)
        first = min((min(steps) for steps in self._steps.values()), default=last)
        self.times = list(range(first, last + 1, STEP_SECONDS))

    def _add(self, at: float, sample: Sample) -> None:
        stretch = self._recent if self._now - at < _MINUTE else self._earlier
        for name, pool in sample.pools.items():
            step = self._steps[name][_step_of(at)]
            step.waiting = max(step.waiting, pool.waiting)
            if pool.kv_demand is not None:
                step.kv_demand = max(step.kv_demand or 0, round(pool.kv_demand, 4))
            if pool.turns:
                step.turns.add(pool.turns)
                stretch[name].add(pool.turns)
            for replica, told in pool.replicas.items():
                self.served_at[name, replica] = max(self.served_at[name, replica], told.served_at)

    def last_minute(self, pool: str) -> Pace:
        return _pace(self._recent[pool])

    def earlier(self, pool: str) -> Pace:
        return _pace(self._earlier[pool])

    def series(self, pool: str) -> Series:
        series = Series()
        for time in self.times:
            step = self._steps[pool].get(time)
            # A step that has only begun would read as a fall in traffic.
            is_whole = time + STEP_SECONDS + SAMPLE_SECONDS <= self._now
            rate = step.turns.served * _MINUTE / STEP_SECONDS if step and is_whole else None
            series.turns_per_minute.append(rate)
            series.first_byte_ms.append(_pace(step.turns).first_byte_ms if step else None)
            series.waiting.append(step.waiting if step else None)
            series.kv_demand_share.append(step.kv_demand if step else None)
        return series


def _step_of(time: float) -> int:
    return int(time // STEP_SECONDS * STEP_SECONDS)


def _pace(turns: Turns) -> Pace:
    served, prompt = turns.served, turns.prompt_tokens
    return Pace(
        turns=served,
        failed=turns.failed,
        first_byte_ms=round(turns.first_byte_ms / served, 1) if served else None,
        queue_ms=round(turns.queue_ms / served, 1) if served else None,
        cached_share=round(turns.cached_tokens / prompt, 4) if prompt else None,
    )
