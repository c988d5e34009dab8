"""Which Caller a verified token's claims make it."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from saar_router.resources._caller import Caller

_SPACE_SEPARATED = ("scope", "scp")


def matching_caller(claims: Mapping[str, Any], callers: Iterable[Caller]) -> str | None:
    """Of several, the one that asks for the most claims; ties go to the first name."""
    matching = [
        (-len(wanted), caller.name)
        for caller in callers
        if (wanted := caller.spec.claims)
        and all(value in _values(claims, name) for name, value in wanted.items())
    ]
    return min(matching)[1] if matching else None


def _values(claims: Mapping[str, Any], name: str) -> list[str]:
    found: Any = claims.get(name)
    if found is None:  # A name may hold dots itself, as a URL does.
        found = claims
        for step in name.split("."):
            found = found.get(step) if isinstance(found, Mapping) else None
    if isinstance(found, str) and name in _SPACE_SEPARATED:
        return found.split()
    values = found if isinstance(found, list) else [found]
    return [v if isinstance(v, str) else json.dumps(v) for v in values if isinstance(v, str | int)]
