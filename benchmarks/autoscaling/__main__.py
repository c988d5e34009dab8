"""Prints a table of GPU-hours and waits for each way of sizing a pool."""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, product
from pathlib import Path
from statistics import fmean

from benchmarks.autoscaling.day import LONGEST_PAUSE_SECONDS, SHAPES, arrivals
from benchmarks.autoscaling.scalers import ByRequests, BySessions, Fixed, Scaler
from benchmarks.autoscaling.simulation import Figures, Simulation
from benchmarks.fleet.workload import Agent, read_traces
from saar_operator.plan._scaling.rule import Tuning

TUNING_SEED = 100
Day = Sequence[tuple[float, Agent]]


# By how long a session stays live: the fill, and the seconds before a scale-down.
_TRIED_BY_SESSIONS = {
    60: [(0.6, 900)],
    120: [(0.5, 600), (0.6, 600), (0.7, 600), (0.7, 900)],
    300: [(0.7, 300), (0.7, 600), (0.8, 300), (0.8, 600)],
    600: [(0.9, 300), (0.9, 600), (1.05, 900)],
    900: [(1.1, 300), (1.2, 600)],
    1500: [(1.3, 300)],
}
# A shorter mean has higher peaks, so it suits higher targets.
_TRIED_BY_REQUESTS = [
    *product((4, 5, 6), [30], (900, 1800)),
    *product((3, 4), [180], (900, 1800)),
    *((6, 30, 3600), (3, 60, 600), (5, 60, 900), (3, 300, 300), (4, 300, 600), (3, 600, 300)),
]


def tuning_grid() -> Iterator[Scaler]:
    for live, tunings in _TRIED_BY_SESSIONS.items():
        yield from (BySessions(tuning=Tuning(*each), live_seconds=live) for each in tunings)
    yield from (ByRequests(*settings) for settings in _TRIED_BY_REQUESTS)


def compared(day: Day) -> Iterator[tuple[str, Figures]]:
    own = Simulation(BySessions()).run(day)
    yield "By sessions", own
    yield "By sessions, minReplicas 0", Simulation(BySessions(least=0)).run(day)
    # From the tuning grid: the shortest wait at no more GPU-hours, and the shortest of all.
    yield "By requests, tuned to the same cost", Simulation(ByRequests(3, 180, 1800)).run(day)
    yield "By requests, tuned for the least wait", Simulation(ByRequests(4, 30, 1800)).run(day)
    yield "Fixed at the peak's count", Simulation(Fixed(int(own.most_replicas))).run(day)
    for replicas in count(math.ceil(own.gpu_hours / 24)):
        lean = Simulation(Fixed(replicas)).run(day)
        if lean.worst_hour_p95_wait <= own.worst_hour_p95_wait or replicas >= own.most_replicas:
            yield "Fixed, the fewest with no worse a worst hour", lean
            return


def show(name: str, runs: Sequence[Figures]) -> None:
    means = (f"{fmean(values):.1f}" for values in zip(*runs, strict=True))
    print("|", " | ".join((name, *means)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.autoscaling", description=__doc__)
    parser.add_argument("traces", type=Path, help="claude-code-traces.jsonl.gz")
    parser.add_argument("--shape", choices=SHAPES, default="office")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="one for each day")
    parser.add_argument("--tuning", action="store_true", help="try a grid, on other sessions")
    options = parser.parse_args()
    try:
        traces = read_traces(
            options.traces, tuning=options.tuning, longest_gap=LONGEST_PAUSE_SECONDS
        )
    except (OSError, ValueError) as error:
        parser.error(f"{options.traces}: {error}")
    print("| |", " | ".join(Figures._fields), "|\n|---" + "|--:" * len(Figures._fields) + "|")
    if options.tuning:
        day = arrivals(traces, options.shape, TUNING_SEED)
        for scaler in tuning_grid():
            show(str(scaler), [Simulation(scaler).run(day)])
        return
    runs = defaultdict(list)
    for seed in options.seeds:
        for name, figures in compared(arrivals(traces, options.shape, seed)):
            runs[name].append(figures)
    for name, figures in runs.items():
        show(name, figures)


if __name__ == "__main__":
    main()
