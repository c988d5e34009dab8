"""Random ids for the request path. A system call for each took over 2% of a small request."""

import secrets

_DRAWN_BYTES = 512
_unused: list[str] = []


def random_hex(digits: int) -> str:
    """At most 32 digits."""
    if not _unused:
        drawn = secrets.token_hex(_DRAWN_BYTES)
        _unused.extend(drawn[at : at + 32] for at in range(0, len(drawn), 32))
    return _unused.pop()[:digits]
