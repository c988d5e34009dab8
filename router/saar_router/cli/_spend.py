"""`saar spend`."""

import json
from decimal import Decimal
from typing import Annotated, Any

import typer

from saar_router.cli._columns import columns
from saar_router.cli._remote import DEFAULT_URL, ApiKey, Url, call_router
from saar_router.cli.options import fail

_FIGURES = {
    "calls": "calls",
    "prompt_tokens": "prompt tokens",
    "cached_tokens": "cached",
    "completion_tokens": "completion",
}


def spend(
    by: Annotated[
        list[str] | None,
        typer.Option(help="Any of caller,user,pool,decision,day. Left out, caller."),
    ] = None,
    first: Annotated[
        str | None,
        typer.Option("--from", help="The first day or month, in UTC: 2026-03-01 or 2026-03."),
    ] = None,
    last: Annotated[
        str | None,
        typer.Option("--to", help="The last day or month, which is included. Left out, today."),
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with exact costs.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with exact costs.")] = False,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Show who spent what, this month unless you name other days."""
    if as_csv and as_json:
        fail("give either --csv or --json", status=2)
    params = {"by": ",".join(by or ()), "from": first or "", "to": last or ""}
    params["format"] = "csv" if as_csv else "json"
    body = call_router(url, api_key, "/v1/spend", params=params)
    try:
        if not as_csv:
            table = _table(json.loads(body, parse_float=Decimal))
        elif b",calls,cost," not in body.partition(b"\n")[0]:
            raise ValueError
    except (ValueError, LookupError, TypeError):
        fail(f"{url} did not answer with a report of spend. Is it a SAAR router?")
    typer.echo(body if as_csv or as_json else table, nl=not as_csv)


def _table(report: dict[str, Any]) -> str:
    by, total, period = report["by"], report["total"], f"from {report['from']} to {report['to']}"
    if not report["data"]:
        return "\n".join([f"Nothing was spent {period}, in UTC.", *_notes(report)])
    # Small sums would all show as 0.00, and large ones are read more easily with two places.
    places = _places(min((row["cost"] for row in report["data"] if row["cost"]), default=1))

    def figures(row: dict[str, Any]) -> list[str]:
        return [*(f"{row[name]:,}" for name in _FIGURES), f"{row['cost']:,.{places}f}"]

    rows = [[*by, *_FIGURES.values(), "cost"]]
    rows += [[*(row[name] or "-" for name in by), *figures(row)] for row in report["data"]]
    rows.append(["total", *[""] * (len(by) - 1), *figures(total)])
    lines = columns(rows, len(by))
    return "\n".join([f"Spend {period}, in UTC", "", *lines, *_notes(report, places)])


def _places(smallest: Decimal | int) -> int:
    """Enough for three digits of the smallest cost."""
    return min(9, max(2, 2 - Decimal(smallest).adjusted()))


def _notes(report: dict[str, Any], places: int = 2) -> list[str]:
    notes, total = [], report["total"]
    if calls := total["estimated_calls"]:
        notes.append(
            f"Of this, {total['estimated_cost']:,.{places}f} is an estimate, because the pool "
            f"reported no full usage for {calls:,} of the calls."
        )
    if not report["lasting"]:
        notes.append("The router has no --database-url, so this is only what its memory holds.")
    return ["", *notes] if notes else []
