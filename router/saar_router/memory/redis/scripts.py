"""The Lua scripts, and the prefix of the keys that they work on."""

from hashlib import sha1
from importlib.resources import files

PREFIX = "saar:1:"
"""Names the format of every record. A release that cannot open them takes the next number."""

SOURCES: dict[str, str] = {}
"""By the digest under which Redis knows them."""


def _script(*names: str) -> str:
    source = "\n".join((files(__package__) / "lua" / f"{name}.lua").read_text() for name in names)
    digest = sha1(source.encode(), usedforsecurity=False).hexdigest()
    SOURCES[digest] = source
    return digest


READ = _script("read")
CLAIM = _script("session", "claim")
RELEASE = _script("session", "release")
WRITE = _script("session", "write")
APPEND = _script("ledger", "expiring", "presence", "lasting", "append")
TRACES = _script("traces")
COUNTS = _script("counts")
BOARD = _script("board")
HEADCOUNT = _script("headcount")
_ADD_SPEND = _script("spend")
_READ_OUTCOMES = _script("read_outcomes")
_SWAP_OUTCOMES = _script("swap_outcomes")
_TAKE = _script("account", "account_take")
_SETTLE = _script("account", "account_settle")
_RENEW = _script("account", "account_renew")
_ROUTERS = _script("routers")
