"""saar demand"""

from pathlib import Path
from typing import Annotated

import typer


def demand(
    file: Annotated[Path, typer.Argument(help="JSON Lines or CSV with prompt.")],
    model: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A file from `saar calibrate`."),
    ] = None,
) -> None:
    """Print each prompt's demand, from 0 to 1, one on a line."""
    from saar_router.calibration.outcomes import read_prompts
    from saar_router.policy._signals.calibration import DemandModel
    from saar_router.policy._signals.demand import estimate_demand
    from saar_router.policy.turn import Activity

    reading = model
    try:
        calibration = DemandModel.from_bytes(model.read_bytes()) if model else None
        reading = file
        prompts = read_prompts(file)
    except ValueError as error:
        typer.echo(f"{reading}: {error}", err=True)
        raise typer.Exit(1) from None
    for prompt in prompts:
        print(f"{estimate_demand(Activity((prompt,)), calibration):.6f}")
