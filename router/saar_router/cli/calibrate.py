"""saar calibrate"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer


def calibrate(
    outcomes: Annotated[
        Path, typer.Argument(help="JSON Lines or CSV with prompt, weak and strong.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
    ],
) -> None:
    """Learn the demand estimate from how a weak and a strong model did on your prompts."""
    from rich.console import Console
    from rich.progress import track

    from saar_router.calibration.outcomes import read_outcomes
    from saar_router.calibration.training import FOLDS, gap_recovered, train
    from saar_router.policy._signals.demand import estimate_demand
    from saar_router.policy.turn import Activity

    console = Console(stderr=True)
    progress = partial(
        track, description="Training", console=console, disable=not console.is_terminal
    )
    try:
        if output.resolve() == outcomes.resolve():
            raise ValueError("would be overwritten; give -o another name")
        rows = read_outcomes(outcomes)
        model, calibrated, _ = train(rows, progress)
    except ValueError as error:
        typer.echo(f"{outcomes}: {error}", err=True)
        raise typer.Exit(1) from None

    default = gap_recovered(
        [estimate_demand(Activity((row.prompt,))) for row in rows],
        [row.strong - row.weak for row in rows],
    )
    data = model.to_bytes()
    try:
        _write(output, data)
    except OSError as error:
        typer.echo(f"{output}: cannot be written: {error.strerror}", err=True)
        raise typer.Exit(1) from None

    typer.echo(
        f"Share of the weak-to-strong gap recovered, on {len(rows):,} outcomes:\n"
        f"  random order      0.500\n"
        f"  default estimate  {default:.3f}\n"
        f"  calibrated        {calibrated:.3f}  (cross-validated, {FOLDS} folds)\n"
        f"Gain over the default: {calibrated - default:+.3f}\n"
        f"Wrote {output} ({len(data):,} bytes)"
    )
    if calibrated <= default:
        typer.echo("warning: no better than the default; collect more outcomes", err=True)


def _write(path: Path, data: bytes) -> None:
    """Replaces a file in one step, since a running router must never read half of it."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # A device or a pipe must stay what it is.
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
