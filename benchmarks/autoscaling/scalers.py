"""The ways of sizing the pool. Each is asked for its count at every look."""

import math
from collections import deque
from dataclasses import dataclass, field
from statistics import fmean

from saar_operator.plan._scaling.courses import UNCHANGED
from saar_operator.plan._scaling.rule import Tuning, begin, steer
from saar_router.policy._scaling.meter import LIVE_SECONDS
from saar_router.policy._scaling.need import Need
from saar_router.resources._autoscaling import Autoscaling

MOST_REPLICAS = 16


@dataclass
class Fixed:
    replicas: int

    def count(self, need: Need, in_flight: int, now: float) -> int:
        return self.replicas


@dataclass
class BySessions:
    """The operator's own rule."""

    least: int = 1
    tuning: Tuning = field(default_factory=Tuning)
    live_seconds: float = LIVE_SECONDS

    def __post_init__(self) -> None:
        self._bounds = Autoscaling(minReplicas=self.least, maxReplicas=MOST_REPLICAS)
        self._course = begin(self.least, UNCHANGED, 0)

    def count(self, need: Need, in_flight: int, now: float) -> int:
        is_loading = bool(self._course.replicas) and not need.ready_replicas
        self._course = steer(
            self._course, self._bounds, need, now, is_loading=is_loading, tuning=self.tuning
        )
        return self._course.replicas


@dataclass
class ByRequests:
    """As an HPA on requests in flight: their mean over a target, and the highest of a window."""

    target: float
    mean_seconds: float
    down_seconds: float

    def __post_init__(self) -> None:
        self._seen: deque[tuple[float, int]] = deque()
        self._wanted: deque[tuple[float, int]] = deque()

    def count(self, need: Need, in_flight: int, now: float) -> int:
        mean = fmean(_latest(self._seen, in_flight, now, self.mean_seconds))
        wanted = min(MOST_REPLICAS, max(1, math.ceil(mean / self.target)))
        return max(_latest(self._wanted, wanted, now, self.down_seconds))


def _latest(values: deque[tuple[float, int]], value: int, now: float, seconds: float) -> list[int]:
    values.append((now, value))
    while values[0][0] <= now - seconds:
        values.popleft()
    return [each for _, each in values]


Scaler = Fixed | BySessions | ByRequests
