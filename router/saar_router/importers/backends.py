"""A pool's URL and key, written so that no secret reaches the output."""

import re
from urllib.parse import urlsplit

from pydantic import ValidationError

from saar_router.importers.result import Fields, Imported
from saar_router.importers.source import Node
from saar_router.resources.pool import External

# The .invalid domain never resolves, so a forgotten placeholder sends prompts nowhere.
PLACEHOLDER_URL = "http://fill-in.invalid/v1"

# Lower case together with digits, as in hf_a1B2, is a key pasted in place of a variable's name.
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*|[a-z_]+")
_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(:?-[^}]*)?\}|\$([A-Z_][A-Z0-9_]*)")


def base_url(url: str, origin: Node, imported: Imported) -> str:
    try:
        parts = urlsplit(url.strip())
        host = parts.netloc.rpartition("@")[2]
        bare = parts._replace(netloc=host, query="", fragment="").geturl()
        (checked,) = External(endpoints=[bare]).endpoints
    except (ValueError, ValidationError):
        raise origin.fault("must give a URL such as http://127.0.0.1:8000/v1") from None
    has_more = any(part and not part.startswith("api-version=") for part in parts.query.split("&"))
    if host != parts.netloc or has_more or parts.fragment:
        imported.note(origin, "not carried over: the URL's credentials, query or fragment")
    return checked


def _api_root(url: str, *, adds_version: bool) -> str:
    """SAAR adds only the route to an endpoint. For some APIs, the sources add `/v1` too."""
    url = re.sub(r"/(chat/completions|responses|messages)$", "", url)
    return f"{url}/v1" if adds_version and not url.endswith("/v1") else url


def api_key(key: Node, pool: str, imported: Imported, *, names_variable: bool) -> Fields | None:
    if not key:
        return None
    text = key.text().strip()
    if reference := _REFERENCE.fullmatch(text):
        if reference[2]:
            imported.note(key, "not carried over: the variable's default value")
        if not names_variable:
            return {"env": reference[1] or reference[3]}
    elif names_variable and _VARIABLE.fullmatch(text):
        return {"env": text}
    variable = re.sub(r"\W", "_", f"KEY_{pool}").upper()
    imported.note(key, f"the key is not printed; give it to the router as {variable}")
    return {"env": variable}
