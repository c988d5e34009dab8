"""`saar evaluate`: compares the session policies and the Learned selector offline."""

import csv
import json
import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from saar_router.cli.options import fail

if TYPE_CHECKING:
    from saar_router.evaluation.matrix import Variant
    from saar_router.evaluation.score import Score, Served

app = typer.Typer(help="Compare routing policies offline.", no_args_is_help=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")]

_T = TypeVar("_T")
_MAX_SEEDS = 100
_PLOT_SUFFIXES = (".svg", ".png", ".pdf")


def _check_plot(file: Path | None) -> Path | None:
    """Before the replays, which take a while."""
    if file and file.suffix.lower() not in _PLOT_SUFFIXES:
        raise typer.BadParameter(f"must end in one of {', '.join(_PLOT_SUFFIXES)}")
    if file and not find_spec("matplotlib"):
        raise typer.BadParameter("needs matplotlib, which the extra saar[plot] installs")
    return file


Plot = Annotated[
    Path | None,
    typer.Option(callback=_check_plot, help="Draw cost against shortfall to this SVG, PNG or PDF."),
]


@app.command()
def matrix(
    policy: Annotated[
        str | None,
        typer.Option(
            help="Only this row: a policy, an ablation such as no-tool-lock, or `ablations`."
        ),
    ] = None,
    seeds: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The workload's seeds. Left out, the published five."),
    ] = None,
    as_json: AsJson = False,
    turns_csv: Annotated[
        Path | None,
        typer.Option(help="Write each turn's model here: for --policy, else for SessionAware."),
    ] = None,
    plot: Plot = None,
) -> None:
    """Run the published benchmark through the router's decision function."""
    from saar_router.evaluation.matrix import CAVEATS, Variant, play, score_variant, training_seeds
    from saar_router.evaluation.workload import SEEDS

    variants = _variants(policy)
    chosen = list(SEEDS) if seeds is None else _seeds(seeds)
    scores = []
    for variant in variants:
        turns = list(play(variant, chosen))
        if turns_csv and (len(variants) == 1 or variant.name == "SessionAware"):
            _write_turns(turns_csv, turns)
        scores.append(score_variant(variant, turns))
    notes = list(CAVEATS)
    if any(variant.name == "Lookahead" for variant in variants):
        notes.append(f"Lookahead first learnt on seeds {_listed(training_seeds(chosen))}.")
    title = f"{scores[0].turns:,} turns on seeds {_listed(chosen)}"
    _print(title, scores, notes, {"seeds": chosen}, as_json=as_json)

    def at_weight(weight: float) -> "Score":
        variant = Variant("Lookahead", {"policy": "Lookahead", "costWeight": weight})
        return score_variant(variant, list(play(variant, chosen)))

    if plot:
        _draw(plot, f"The matrix, {scores[0].turns:,} turns", scores, at_weight)


@app.command()
def traces(
    file: Annotated[
        Path,
        typer.Argument(help="A routing log, transcripts or token traces: JSON Lines, or gzipped."),
    ],
    manifests: Annotated[
        list[Path] | None,
        typer.Option(
            "-f", "--file", help="Your pools and decisions. Left out, the matrix's three pools."
        ),
    ] = None,
    as_json: AsJson = False,
    plot: Plot = None,
) -> None:
    """Replay recorded sessions under each policy."""
    from saar_router.evaluation.comparison import Comparison
    from saar_router.evaluation.matrix import published_configuration
    from saar_router.evaluation.recordings import read_recording
    from saar_router.resources.configuration import ConfigurationError
    from saar_router.resources.decision import SessionPolicy
    from saar_router.resources.files import FileLoad

    load = FileLoad(manifests) if manifests else None
    if load and load.faults:
        fail(*load.faults)
    configuration = load.configuration if load else published_configuration()
    try:
        recording = read_recording(file)
        comparison = Comparison(recording, configuration)
    except ConfigurationError as error:
        fail(str(error))
    except ValueError as error:
        fail(f"{file}: {error}")
    scores = comparison.scores()
    notes = [
        *([] if load else ["The pools and prices are the matrix's. Give your own with -f."]),
        *(
            f"{name}'s calibration is out of reach, so the default demand estimate stands in."
            for name, decision in configuration.decisions.items()
            if decision.spec.selector.calibration and name not in configuration.calibrations
        ),
        *comparison.notes,
    ]
    sessions = len(recording.sessions)
    title = f"{scores[0].turns:,} turns in {sessions:,} sessions ({recording.format})"
    facts = {"format": recording.format, "sessions": sessions}
    _print(title, scores, notes, facts, as_json=as_json, short_column=True)

    def at_weight(weight: float) -> "Score":
        rules = {"policy": SessionPolicy.LOOKAHEAD, "cost_weight": weight}
        return comparison.score("Lookahead", rules)

    if plot:
        _draw(plot, title, scores, at_weight)


@app.command("outcomes")
def _outcomes(
    file: Annotated[
        Path,
        typer.Argument(help="Each model's success and cost on each task: JSON Lines, or gzipped."),
    ],
    menus: Annotated[
        int, typer.Option(min=1, max=1000, help="How many random menus of five models to replay.")
    ] = 60,
    seed: Annotated[int, typer.Option(help="Another seed draws other menus.")] = 1,
    success_value: Annotated[
        float, typer.Option(help="What a success is worth, in the costs' currency.")
    ] = 10,
    as_json: AsJson = False,
    plot: Annotated[
        Path | None,
        typer.Option(
            callback=_check_plot, help="Draw the learning curves to this SVG, PNG or PDF."
        ),
    ] = None,
) -> None:
    """Replay recorded outcomes of several models through Learned and its baselines."""
    import msgspec

    from saar_router.cli._learning_text import study_text
    from saar_router.evaluation._learning.menus import draw_menus, read_families
    from saar_router.evaluation._learning.study import study

    if not 0 <= success_value <= 1e12:
        raise typer.BadParameter("must be from 0 to 1e12", param_hint="--success-value")
    try:
        drawn = list(draw_menus(read_families(file), menus, random.Random(seed)))
        found = study(_tracked(drawn, "Replaying"), success_value, seed)
    except ValueError as error:
        fail(f"{file}: {error}")
    families = sorted({menu.family for menu in drawn if menu.family})
    title = f"{menus:,} menu{'s' * (menus > 1)}" + (
        f" on {', '.join(families)}" if families else ""
    )
    title += f"; a success is worth {success_value:g}"
    facts = {"menus": menus, "seed": seed, "families": families, "success_value": success_value}
    report = {"version": 1, **facts, **msgspec.to_builtins(found)}
    typer.echo(json.dumps(report, indent=2) if as_json else study_text(title, found))
    if plot:
        from saar_router.evaluation._learning.curves import draw

        try:
            draw(plot, title, found)
        except OSError as error:
            fail(f"{plot}: {error.strerror}")


def _tracked(items: Sequence[_T], description: str) -> Iterable[_T]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(
        items, description, console=console, transient=True, disable=not console.is_terminal
    )


def _draw(
    file: Path, title: str, scores: "Sequence[Score]", at_weight: "Callable[[float], Score]"
) -> None:
    from saar_router.evaluation.frontier import COST_WEIGHTS, draw

    weights = _tracked(COST_WEIGHTS, "Drawing")
    try:
        draw(file, title, scores, {weight: at_weight(weight) for weight in weights})
    except OSError as error:
        fail(f"{file}: {error.strerror}")


def _variants(name: str | None) -> "Sequence[Variant]":
    from saar_router.evaluation.matrix import ABLATIONS, POLICIES

    if name is None:
        return POLICIES
    rows = {variant.name: [variant] for variant in POLICIES + ABLATIONS}
    rows["single-turn"] = rows["PerRequest"]
    rows["ablations"] = [*rows["SessionAware"], *ABLATIONS]
    for known, variants in rows.items():
        if _letters(known) == _letters(name):
            return variants
    raise typer.BadParameter(f"{name!r} is none of {', '.join(rows)}", param_hint="--policy")


def _letters(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).casefold()


def _seeds(text: str) -> list[int]:
    try:
        seeds = [int(seed) for seed in text.replace(",", " ").split()]
    except ValueError:
        seeds = []
    if not 0 < len(seeds) <= _MAX_SEEDS:
        fault = f"needs 1 to {_MAX_SEEDS} whole numbers, such as 1,2,3"
        raise typer.BadParameter(fault, param_hint="--seeds")
    return seeds


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers))


def _write_turns(file: Path, turns: "Sequence[Served]") -> None:
    try:
        with file.open("w", newline="") as stream:
            writer = csv.writer(stream, lineterminator="\n")
            writer.writerow(("scenario", "seed", "session", "turn", "model"))
            writer.writerows((*turn.place, turn.pool) for turn in turns)
    except OSError as error:
        fail(f"{file}: {error.strerror}")


def _print(
    title: str,
    scores: "Sequence[Score]",
    notes: Sequence[str],
    facts: Mapping[str, object],
    *,
    as_json: bool,
    short_column: bool = False,
) -> None:
    from saar_router.evaluation.report import render

    if not as_json:
        typer.echo(render(title, scores, notes, short_column=short_column))
        return
    rows = [{key: value for key, value in asdict(s).items() if value is not None} for s in scores]
    typer.echo(json.dumps({"version": 1, **facts, "policies": rows, "notes": notes}, indent=2))
