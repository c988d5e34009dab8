"""`saar explain`."""

import json
from typing import Annotated

import typer

from saar_router.cli._remote import DEFAULT_URL, ApiKey, Url, call_router
from saar_router.cli.options import fail


def explain(
    session: Annotated[
        str, typer.Argument(metavar="SESSION", help="A session's id, or one turn's replay id.")
    ],
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
    details: Annotated[
        bool, typer.Option("--details", help="Add every number behind each choice.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")] = False,
) -> None:
    """Show a session's turns: where each went, why, and what it cost."""
    import msgspec

    from saar_router.cli.timeline_text import print_timeline
    from saar_router.server._dashboard.timeline import Timeline

    body = call_router(url, api_key, "/v1/routing/timeline", params={"id": session})
    try:
        timeline = msgspec.json.decode(body, type=Timeline)
    except msgspec.DecodeError:
        fail(f"{url} did not answer with a timeline. Is it a SAAR router?")
    if as_json:
        typer.echo(json.dumps(json.loads(body), indent=2))
    else:
        print_timeline(timeline, details=details, focus=session)
