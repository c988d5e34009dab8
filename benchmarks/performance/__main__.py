"""Measures SAAR beside its peers, then how its cost grows. Prints Markdown; needs Linux."""

import argparse
import os
import platform
import re
import sys
from functools import partial
from pathlib import Path

from benchmarks.performance import growth
from benchmarks.performance.comparison import ROUTERS, Comparison, Router
from benchmarks.performance.hand_written import hand_written
from benchmarks.performance.load import FailedResponse
from benchmarks.performance.neighbours import neighbours
from benchmarks.performance.servers import Bench
from benchmarks.performance.stores import stores
from benchmarks.performance.workloads import WORKLOADS
from demo.processes import StartError

_PARTS = ("peers", "bodies", "neighbours", "streams", "sessions", "stores", "hand-written")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.performance", description=__doc__)
    for name, choices in (("parts", _PARTS), ("routers", ROUTERS), ("workloads", WORKLOADS)):
        parser.add_argument(f"--{name}", nargs="+", choices=list(choices), default=list(choices))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.5, help="the length of one run")
    also = "the saar commands of other installs, each run as the first of --routers is"
    parser.add_argument("--also", type=Path, nargs="+", default=[], metavar="SAAR", help=also)
    options = parser.parse_args()
    if options.repeats < 1 or options.seconds <= 0:
        parser.error("--repeats and --seconds must be above 0")
    return options


def _machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, python = len(os.sched_getaffinity(0)), platform.python_version()
    return f"{models[0] if models else platform.machine()}, {cores} cores, Python {python}"


def main() -> None:
    options = _options()
    repeats, seconds = options.repeats, options.seconds
    print(f"{_machine()}. Medians of {repeats} runs of {seconds} s, ± half their range.")
    if "peers" in options.parts:
        with Bench() as bench:
            routers = [ROUTERS[name] for name in options.routers]
            for number, program in enumerate(options.also, start=1):
                name, start, _ = routers[0]
                routers.append(Router(f"{name} / other {number}", partial(start, program=program)))
            comparison = Comparison(bench, routers, [WORKLOADS[n] for n in options.workloads])
            comparison.run(repeats, seconds)
            comparison.report()
    if "bodies" in options.parts:
        growth.body_sizes(repeats, seconds)
    if "neighbours" in options.parts:
        neighbours(repeats)
    if "streams" in options.parts:
        growth.open_streams()
    if "sessions" in options.parts:
        growth.session_counts(repeats, seconds)
    if "stores" in options.parts:
        stores(repeats * seconds, options.also)
    if "hand-written" in options.parts:
        hand_written(repeats, seconds)


if __name__ == "__main__":
    try:
        main()
    except (FailedResponse, StartError) as error:
        sys.exit(f"The benchmark failed. {error}")
