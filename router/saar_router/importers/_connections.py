"""Who serves an imported pool, and what besides the key each call to it carries."""

import re
from urllib.parse import parse_qsl, urlsplit

from saar_router.importers.backends import _REFERENCE
from saar_router.importers.result import Fields, Imported
from saar_router.importers.source import Node
from saar_router.resources._providers import PROFILES, Provider

_API_VERSION = "api-version"
# Any other header may hold a secret, which is never printed.
_PUBLIC_HEADERS = ("anthropic-beta", "anthropic-version", "http-referer", "x-title", "user-agent")
_PLACEHOLDER = re.compile("[A-Z]+")


def provider_at(url: str) -> Provider | None:
    """Both sources call any compatible server `openai`, so only the host tells."""
    host = urlsplit(url).hostname or ""
    for provider, profile in PROFILES.items():
        form = re.escape(urlsplit(profile.endpoint).netloc)
        if profile.hosted and re.fullmatch(_PLACEHOLDER.sub("[^.]+", form), host):
            return provider
    return None


def version_query(url: str, stated: str = "") -> Fields | None:
    version = stated or dict(parse_qsl(urlsplit(url.strip()).query)).get(_API_VERSION)
    return {_API_VERSION: version} if version else None


def headers(stated: Node, imported: Imported, *, expands_variables: bool) -> Fields | None:
    carried: Fields = {}
    for name, value in stated.fields().items():
        text = value.text("").strip()
        reference = _REFERENCE.fullmatch(text) if expands_variables else None
        if reference and not reference[2]:
            carried[name] = {"env": reference[1] or reference[3]}
        elif text and "$" not in text and name.lower() in _PUBLIC_HEADERS:
            carried[name] = text
        else:
            imported.note(value, "not carried over: it may hold a key; add it to external.headers")
    return carried or None
