"""Tool call ids in the form that a pool takes, the same in a call and in its result."""

import re
from collections import Counter, deque
from collections.abc import Callable

from saar_router.protocols.digest import digest

PLAIN_ID = re.compile(r"[\w-]+", re.ASCII)
"""What Messages asks of an id."""


class CallIds:
    """Goes through a history from its start, so an id is rewritten alike on every turn."""

    def __init__(self, fit: Callable[[str], str]) -> None:
        """`fit` returns an id that the pool takes, and leaves one that it takes as it is."""
        self._fit = fit
        self._used: set[str] = set()
        self._unanswered: dict[str, deque[str]] = {}

    def of_call(self, given: str, known_to_fit: str = "") -> str:
        written = known_to_fit or self._fit(given)
        while written in self._used and not known_to_fit:
            written = self._fit(f"{written}_{len(self._used)}")
        self._used.add(written)
        self._unanswered.setdefault(given, deque()).append(written)
        return written

    def of_result(self, given: str) -> str:
        waiting = self._unanswered.get(given)
        return waiting.popleft() if waiting else self._fit(given)

    def next_step(self) -> None:
        self._unanswered.clear()


def fitting(pattern: str) -> Callable[[str], str]:
    """Replaces an id that does not match by nine letters and digits, which every provider takes."""
    matches = re.compile(pattern).fullmatch
    return lambda given: given if matches(given) else digest(given)[:9]


def odd_ids(ids: list[str]) -> list[str]:
    """Those that Messages refuses: the ones that are not plain, or else the ones that repeat."""
    if not PLAIN_ID.fullmatch("".join(ids)):
        return [call_id for call_id in ids if not PLAIN_ID.fullmatch(call_id)]
    if len(set(ids)) == len(ids):
        return []
    return [call_id for call_id, count in Counter(ids).items() if count > 1]
