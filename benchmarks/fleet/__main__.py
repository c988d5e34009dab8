"""Compares routers on a simulated pool of four vLLM replicas. Every figure is simulated."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import product
from pathlib import Path

from benchmarks.fleet import results
from benchmarks.fleet.cases import CASES, VARIATIONS
from benchmarks.fleet.routers import HOLDING, ROUTERS
from benchmarks.fleet.run import Run, measure
from benchmarks.fleet.workload import TUNING_TRACES, read_traces
from demo.cache import CACHE


def _router(name: str) -> str:
    if name in ROUTERS:
        return name
    if not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"{name} is no file, nor one of {', '.join(ROUTERS)}")
    return str(Path(name).absolute())


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fleet", description=__doc__)
    add = parser.add_argument
    add("traces", type=Path, help="Claude Code sessions as gzipped JSON lines")
    add("--cases", nargs="+", choices=CASES, default=list(CASES))
    add("--variations", nargs="+", choices=VARIATIONS, default=list(VARIATIONS))
    routers = f"of {', '.join(ROUTERS)}, or the path of another saar program"
    add("--routers", nargs="+", type=_router, default=list(ROUTERS), help=routers)
    add("--seeds", nargs="+", type=int, default=[1, 2, 3])
    add("--tuning", action="store_true", help=f"the first {TUNING_TRACES} traces, not the others")
    add("--no-sub-agents", dest="sub_agents", action="store_false")
    add("--max-wait", type=float, help="simulated seconds that a router may hold a turn")
    add("--speed", type=float, default=60, help="simulated seconds in a real one")
    add("--jobs", type=int, default=1, help="runs at once")
    add("--results", type=Path, default=CACHE / "fleet.jsonl", help="its runs are not repeated")
    add("--again", nargs="+", type=_router, default=[], help="routers to run even so")
    add("--max-lag", type=float, default=2, help="repeat runs that lagged more, in seconds")
    add("--report", action="store_true", help="print the results so far, and run nothing")
    add("--logs", type=Path, help="keep the routers' logs and manifests in this folder")
    options = parser.parse_args()
    if options.speed <= 0 or options.jobs < 1:
        parser.error("--speed and --jobs must be above 0")
    try:
        read_traces(options.traces, tuning=options.tuning)
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"cannot read {options.traces}: {error}")
    if options.logs:
        options.logs.mkdir(parents=True, exist_ok=True)
    return options


def _runs(options: argparse.Namespace) -> list[Run]:
    return [
        Run(
            case=case,
            variation=variation,
            router=router,
            seed=seed,
            traces=options.traces.name,
            tuning=options.tuning,
            sub_agents=options.sub_agents,
            speed=options.speed,
            max_wait=options.max_wait if router in HOLDING else None,
        )
        for variation, case, router, seed in product(
            options.variations, options.cases, options.routers, options.seeds
        )
    ]


def main() -> int:
    options = _options()
    runs, known, failures = _runs(options), results.read(options.results), 0
    sound = {run for run, figures in known.items() if figures["mean_lag"] <= options.max_lag}
    due = [run for run in runs if run not in sound or run.router in options.again]
    pool = ProcessPoolExecutor(options.jobs)
    try:
        futures = {
            pool.submit(measure, run, options.traces, options.logs): run
            for run in ([] if options.report else due)
        }
        for number, future in enumerate(as_completed(futures), 1):
            run = futures[future]
            if error := future.exception():
                failures += 1
                known.pop(run, None)
                outcome = f"failed: {error!r}"
            else:
                figures = known[run] = future.result()
                results.append(options.results, run, figures)
                outcome = f"{figures['turns_per_second']:.2f} simulated turns a second"
            name = f"{run.case}, {run.variation}, {run.router}, seed {run.seed}"
            print(f"{number}/{len(due)} {name}: {outcome}", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    results.print_tables(runs, known, options.max_lag)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
