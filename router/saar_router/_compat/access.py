"""From when a caller had no user, and so was a pair."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from saar_router.server._callers import access


class Caller(NamedTuple):
    name: str
    admin: bool

    @property
    def view(self) -> str | None:
        return None if self.admin else self.name


ANYONE = Caller("", admin=True)


class ApiKeys:
    def __init__(self, file: Path) -> None:
        self._keys = access.ApiKeys(file)

    def __bool__(self) -> bool:
        return bool(self._keys)

    def caller(self, headers: Mapping[str, str]) -> Caller:
        return Caller(*self._keys.caller(headers)[:2])
