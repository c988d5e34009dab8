"""When sessions begin. The traces have no time of day, so these shapes are assumptions."""

from collections.abc import Sequence
from itertools import islice
from random import Random

from benchmarks.fleet.workload import Agent, Trace, Workload

HOUR = 3600
DAY = 24 * HOUR
LONGEST_PAUSE_SECONDS = HOUR
BUSIEST_HOUR_SESSIONS = 80

# Percent of the busiest hour, at each full hour from 04:00.
SHAPES = {
    "office": (3, 3, 5, 15, 45, 85, 100, 100, 65, 80, 100, 100,
               85, 60, 35, 20, 15, 12, 10, 6, 4, 3, 3, 3),
    "worldwide": (40, 40, 45, 50, 60, 75, 85, 85, 75, 80, 95, 100,
                  100, 90, 80, 70, 65, 60, 55, 50, 45, 40, 40, 40),
}  # fmt: skip


def arrivals(traces: Sequence[Trace], shape: str, seed: int) -> list[tuple[float, Agent]]:
    """A Poisson process whose rate follows the shape. Each arrival is a whole recorded session."""
    hourly, random, workload = SHAPES[shape], Random(seed), Workload(traces, seed)
    found, now = [], 0.0
    while (now := now + random.expovariate(BUSIEST_HOUR_SESSIONS / HOUR)) < DAY:
        hour, part = divmod(now / HOUR, 1)
        percent = hourly[int(hour)] * (1 - part) + hourly[(int(hour) + 1) % 24] * part
        if random.random() * 100 < percent:
            # A user's first session is joined midway.
            (whole,) = islice(workload.sessions(len(found)), 1, 2)
            found.append((now, whole))
    return found
