"""What the commands that ask a running router share."""

import os
from collections.abc import Mapping
from typing import Annotated

import typer

from saar_router.cli.options import fail

DEFAULT_URL = "http://127.0.0.1:8080"
_TIMEOUT_SECONDS = 30

Url = Annotated[str, typer.Option(envvar="SAAR_URL", help="The router's address.")]
ApiKey = Annotated[
    str | None, typer.Option(envvar="SAAR_API_KEY", help="If the router asks for one.")
]


def call_router(
    url: str,
    api_key: str | None,
    path: str,
    *,
    params: Mapping[str, str] | None = None,
    json: object = None,
) -> bytes:
    """A GET, or with `json` a POST. Any failure ends the command with a message."""
    import httpx

    api_key = (api_key or "").strip()
    if not (api_key.isascii() and api_key.isprintable()):
        fail("an API key has only printable ASCII characters", status=2)
    # Clients are given the address with /v1, so people paste that one.
    root = url.rstrip("/").removesuffix("/v1")
    try:
        response = httpx.request(
            "GET" if json is None else "POST",
            root + path,
            # The router spells bytes that are not UTF-8 the same way.
            params={
                name: os.fsencode(value).decode(errors="backslashreplace")
                for name, value in (params or {}).items()
            },
            json=json,
            headers={"authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=_TIMEOUT_SECONDS,
        )
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        fail(f"--url must look like {DEFAULT_URL}, not {url!r}", status=2)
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
