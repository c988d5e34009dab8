"""Results as JSON lines, and as Markdown."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.fleet.run import Run
from benchmarks.performance.figures import print_table

Figures = Mapping[str, Any]

_COLUMNS = {
    "Turns a second": ("turns_per_second", ".2f"),
    "Hit share": ("hit_share", ".0%"),
    "Mean latency, s": ("mean_latency", ".1f"),
    "p95, s": ("p95_latency", ".0f"),
    "Longest wait, s": ("longest_wait", ".0f"),
    "Least served tenth, turns an hour": ("least_served_tenth", ".1f"),
}


def read(file: Path) -> dict[Run, Figures]:
    """A run's last line counts."""
    lines = file.read_text().splitlines() if file.exists() else []
    return {Run(**line["run"]): line["simulated"] for line in map(json.loads, lines)}


def append(file: Path, run: Run, figures: Figures) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as lines:
        lines.write(json.dumps({"run": asdict(run), "simulated": figures}) + "\n")


def _mean_and_spread(values: Sequence[float], form: str) -> str:
    spread = f" ±{(max(values) - min(values)) / 2:{form}}" if len(values) > 1 else ""
    return f"{fmean(values):{form}}{spread}"


def _row(router: str, seeds: Sequence[Figures], max_lag: float) -> list[str]:
    lag = max(seed["mean_lag"] for seed in seeds)
    return [
        router,
        *(_mean_and_spread([seed[key] for seed in seeds], form) for key, form in _COLUMNS.values()),
        str(sum(seed["errors"] for seed in seeds)),
        f"{lag:.1f}{', distorted' if lag > max_lag else ''}",
        str(len(seeds)),
    ]


def print_tables(runs: Sequence[Run], results: Mapping[Run, Figures], max_lag: float) -> None:
    tables: dict[str, dict[str, list[Figures]]] = {}
    for run in runs:
        if run in results:
            traces = "tuning" if run.tuning else "reporting"
            table = tables.setdefault(
                f"Simulated: {run.case}, {run.variation}, {traces} traces", {}
            )
            table.setdefault(run.router, []).append(results[run])
    for title, table in tables.items():
        rows = [_row(router, seeds, max_lag) for router, seeds in table.items()]
        print_table(title, ["Router", *_COLUMNS, "Errors", "Lag, s", "Seeds"], rows)
    print(
        "\nMeans over the seeds, ± half their range. Lag is the mean time from an engine's last"
        "\ntoken to its user, in the worst seed. A distorted run was short of CPU: the same"
        "\ncommand with fewer --jobs or a lower --speed repeats just those runs."
    )
