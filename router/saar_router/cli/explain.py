"""`saar explain`."""

import json
import os
from typing import Annotated

import typer

from saar_router.cli.options import fail

_TIMEOUT_SECONDS = 30


def explain(
    session: Annotated[
        str, typer.Argument(metavar="SESSION", help="A session's id, or one turn's replay id.")
    ],
    url: Annotated[
        str, typer.Option(envvar="SAAR_URL", help="The router's address.")
    ] = "http://127.0.0.1:8080",
    api_key: Annotated[
        str | None, typer.Option(envvar="SAAR_API_KEY", help="If the router asks for one.")
    ] = None,
    details: Annotated[
        bool, typer.Option("--details", help="Add every number behind each choice.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")] = False,
) -> None:
    """Show a session's turns: where each went, why, and what it cost."""
    import msgspec

    from saar_router.cli.timeline_text import print_timeline
    from saar_router.server._dashboard.timeline import Timeline

    body = _fetch(url, session, (api_key or "").strip())
    try:
        timeline = msgspec.json.decode(body, type=Timeline)
    except msgspec.DecodeError:
        fail(f"{url} did not answer with a timeline. Is it a SAAR router?")
    if as_json:
        typer.echo(json.dumps(json.loads(body), indent=2))
    else:
        print_timeline(timeline, details=details, focus=session)


def _fetch(url: str, session: str, api_key: str) -> bytes:
    import httpx

    if not (api_key.isascii() and api_key.isprintable()):
        fail("an API key has only printable ASCII characters", status=2)
    # Clients are given the address with /v1, so people paste that one.
    root = url.rstrip("/").removesuffix("/v1")
    try:
        response = httpx.get(
            f"{root}/v1/routing/timeline",
            # The router spells bytes that are not UTF-8 the same way.
            params={"id": os.fsencode(session).decode(errors="backslashreplace")},
            headers={"authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=_TIMEOUT_SECONDS,
        )
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        fail(f"--url must look like http://127.0.0.1:8080, not {url!r}", status=2)
    except httpx.HTTPError as error:
        fail(f"no answer from {url}: {error}. Give the router's address with --url.")
    if response.status_code == 401:
        fail("the router needs a valid API key, in SAAR_API_KEY or --api-key")
    if not response.is_success:
        try:
            fail(response.json()["error"]["message"])
        except (ValueError, LookupError, TypeError):
            fail(f"{url} answered {response.status_code}. Is it a SAAR router?")
    return response.content
