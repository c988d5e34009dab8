"""`saar feedback` and `saar outcomes`."""

import json
import os
import re
from textwrap import fill
from typing import Annotated, Any

import typer

from saar_router.cli._columns import columns
from saar_router.cli._remote import DEFAULT_URL, ApiKey, Url, call_router
from saar_router.cli.options import fail

_REPLAY_ID = re.compile(r"[0-9a-f]{37}")
_HEADINGS = ["sessions", "rated", "success", "95% interval", "cost a session", "cost a success"]


def feedback(
    session: Annotated[
        str, typer.Argument(metavar="SESSION", help="A session's id, or one turn's replay id.")
    ],
    success: Annotated[bool, typer.Option("--success", help="It did its job.")] = False,
    failure: Annotated[bool, typer.Option("--failure", help="It did not.")] = False,
    score: Annotated[
        float | None, typer.Option(help="For partial credit: from 0 for a failure to 1.")
    ] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Rate a session. A repeat replaces the rating."""
    if success + failure + (score is not None) != 1:
        fail("give one of --success, --failure and --score", status=2)
    if score is not None and not 0 <= score <= 1:
        fail("--score must be from 0 to 1", status=2)
    # The router spells bytes that are not UTF-8 the same way.
    name = os.fsencode(session).decode(errors="backslashreplace").strip()
    rating = {
        "replay_id" if _REPLAY_ID.fullmatch(name) else "session_id": name,
        "score": float(success) if score is None else score,
    }
    body = call_router(url, api_key, "/v1/feedback", json=rating)
    try:
        answer = json.loads(body)
        pool, decision = answer["pool"], answer["decision"]
    except (ValueError, LookupError, TypeError):
        fail(f"{url} did not confirm the rating. Is it a SAAR router?")
    verdict = "a success" if success else "a failure" if failure else f"{score:g}"
    credit = f" It counts for the pool {pool}{f' of {decision}' if decision else ''}."
    typer.echo(f"Rated as {verdict}.{credit if pool else ''}")


def outcomes(
    by: Annotated[
        list[str] | None,
        typer.Option(help="Any of decision,pool,model,caller,day. Left out, decision,pool."),
    ] = None,
    first: Annotated[
        str | None,
        typer.Option("--from", help="The first day or month, in UTC. Left out, 30 days are shown."),
    ] = None,
    last: Annotated[
        str | None,
        typer.Option("--to", help="The last day or month, which is included. Left out, today."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")] = False,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Show how often sessions succeed, what they cost, and which decision is better."""
    params = {"by": ",".join(by or ()), "from": first or "", "to": last or ""}
    body = call_router(url, api_key, "/v1/outcomes", params=params)
    try:
        text = _text(report := json.loads(body))
    except (ValueError, LookupError, TypeError):
        fail(f"{url} did not answer with a report of outcomes. Is it a SAAR router?")
    typer.echo(json.dumps(report, indent=2) if as_json else text)


def _text(report: dict[str, Any]) -> str:
    by, period = report["by"], f"from {report['from']} to {report['to']}, in UTC"
    if not report["data"]:
        return f"No session began {period}."
    rows = [[*(row[name] or "-" for name in by), *_figures(row)] for row in report["data"]]
    notes = [
        f"In {each['within']}: {each['text']}" if each["within"] else each["text"]
        for each in report["comparisons"]
    ]
    notes += report["notes"]
    if not any(row["rated"] for row in report["data"]):
        notes = ["No session is rated yet. Rate one with: saar feedback SESSION --success"]
    if not report["lasting"]:
        notes.append("The router has no --database-url, so this is only what its memory holds.")
    table = columns([[*by, *_HEADINGS], *rows], len(by))
    bullets = [fill(note, 98, initial_indent="- ", subsequent_indent="  ") for note in notes]
    return "\n".join([f"Sessions that began {period}", "", *table, "", *bullets]).rstrip()


def _figures(row: dict[str, Any]) -> list[str]:
    from saar_router._outcomes.figures import amount

    (low, high), per_success = row["interval"], row["cost_per_success"]
    return [
        f"{row['sessions']:,}",
        f"{row['rated']:,} ({row['rated_share']:.0%})",
        *([f"{row['success_rate']:.1%}", f"{low:.1%} to {high:.1%}"] if row["rated"] else "--"),
        amount(row["cost_per_session"]),
        "-" if per_success is None else amount(per_success),
    ]
