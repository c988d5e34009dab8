"""The `saar` command. Each subcommand imports what is slow only when it runs."""

from importlib.metadata import version
from typing import Annotated

import typer

from saar_router.cli import evaluate
from saar_router.cli._check import check
from saar_router.cli._outcomes import feedback, outcomes
from saar_router.cli._spend import spend
from saar_router.cli.calibrate import calibrate
from saar_router.cli.demand import demand
from saar_router.cli.explain import explain
from saar_router.cli.import_ import import_
from saar_router.cli.serve import serve
from saar_router.cli.validate import validate

# A traceback's local variables could hold keys.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"saar {version('saar')}")
        raise typer.Exit


@app.callback()
def saar(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A session-aware router for LLM agents."""


app.command()(serve)
app.command()(validate)
app.command()(check)
app.command()(explain)
app.command()(spend)
app.command()(feedback)
app.command()(outcomes)
app.command("import")(import_)
app.add_typer(evaluate.app, name="evaluate")
app.command()(calibrate)
app.command()(demand)
