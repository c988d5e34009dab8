"""API keys: who calls, and what they may see."""

import hmac
import re
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from saar_router.protocols.errors import ApiError
from saar_router.resources.configuration import ConfigurationError

_HASHED = re.compile(r"sha256=([0-9a-f]{64})", re.IGNORECASE)
_CALLER = re.compile(r"[\w.@+ -]{1,128}")
_KEY = re.compile(r"[!-~]+")


class Caller(NamedTuple):
    name: str
    admin: bool
    user: str = ""
    """A JWT's subject, or what a key's holder states."""

    @property
    def view(self) -> str | None:
        """Whose records it sees; None is everyone's."""
        return None if self.admin else self.name


ANYONE = Caller("", admin=True)
"""The caller while API keys are off."""


class ApiKeys:
    def __init__(self, file: Path, before: "ApiKeys | None" = None) -> None:
        """With the keys from `before` an edit, a bad line is only left out, and put in `faults`.

        Refusing the whole file would keep alive the keys that the same edit removed.
        """
        try:
            text = file.read_text("utf-8-sig", errors="strict" if before is None else "replace")
        except OSError as error:
            raise ConfigurationError(f"{file}: {error.strerror}") from error
        except UnicodeDecodeError:
            raise ConfigurationError(f"{file}: save the file as UTF-8") from None
        self.faults: list[str] = []
        claims: dict[bytes, list[Caller]] = {}
        for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
            if line and not line.startswith("#"):
                try:
                    key_digest, caller = _parse(line)
                    claims.setdefault(key_digest, []).append(caller)
                    if claims[key_digest][0] != caller:
                        raise ValueError("an earlier line gives this key to another caller or role")
                except ValueError as error:
                    self.faults.append(f"{file}: line {number}: {error}")
        if self.faults and before is None:
            raise ConfigurationError(*self.faults)
        # Keys are filed under a few bits of their digest, which say nothing useful when timed.
        self._buckets: dict[bytes, list[tuple[bytes, Caller]]] = {}
        for key_digest, callers in claims.items():
            if before is not None and len(set(callers)) > 1:
                callers = [caller for caller in callers if caller == before._find(key_digest)]
            if callers:
                self._buckets.setdefault(key_digest[:1], []).append((key_digest, callers[0]))

    def __bool__(self) -> bool:
        return bool(self._buckets)

    @property
    def names(self) -> set[str]:
        return {caller.name for bucket in self._buckets.values() for _, caller in bucket}

    def _find(self, key_digest: bytes) -> Caller | None:
        bucket = self._buckets.get(key_digest[:1], ())
        found = [caller for known, caller in bucket if hmac.compare_digest(known, key_digest)]
        return found[0] if found else None

    def caller(self, headers: Mapping[str, str]) -> Caller:
        for key in _credentials(headers):
            if key and (caller := self._find(sha256(key.encode()).digest())):
                return caller
        message = "Send a valid API key, as a Bearer token or in x-api-key."
        raise ApiError(401, "invalid_api_key", message)


def _credentials(headers: Mapping[str, str]) -> tuple[str, str]:
    """The Bearer token and x-api-key. Either may be empty."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", "").strip()


def _parse(line: str) -> tuple[bytes, Caller]:
    """Its messages repeat nothing from the line, which may be all key."""
    match [field.strip() for field in line.split(":")]:
        case [name, key]:
            admin = False
        case [name, key, role] if role.lower() == "admin":
            admin = True
        case _:
            raise ValueError("must be caller:key or caller:key:admin, with no colon in the key")
    if not _CALLER.fullmatch(name):
        raise ValueError("a caller's name needs 1 to 128 letters, digits, spaces or . @ + _ -")
    if not _KEY.fullmatch(key):
        raise ValueError("a key must be ASCII without spaces; a comment needs a line of its own")
    if hashed := _HASHED.fullmatch(key):
        return bytes.fromhex(hashed[1]), Caller(name, admin)
    if key.lower().startswith("sha256="):
        raise ValueError("sha256= must be followed by 64 hexadecimal digits")
    return sha256(key.encode()).digest(), Caller(name, admin)
