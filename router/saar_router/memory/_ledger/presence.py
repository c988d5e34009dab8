"""Rosters in one process: who was seen, and when."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from itertools import takewhile

from cachetools import TTLCache

from saar_router.memory._ledger.contract import RosterLimits

_MAX_ROSTERS = 16_384


class Presence:
    def __init__(self, limits: RosterLimits, clock: Callable[[], float]) -> None:
        self._limits = limits
        self._clock = clock
        self._rosters = TTLCache[str, OrderedDict[str, float]](_MAX_ROSTERS, limits.seconds, clock)

    def update(self, name: str, members: Mapping[str, bool]) -> None:
        roster = self._rosters[name] = self._rosters.get(name, OrderedDict())
        now = self._clock()
        for member, present in members.items():
            roster.pop(member, None)
            if present:
                roster[member] = now
        lapsed = now - self._limits.seconds
        while roster and (
            len(roster) > self._limits.members or next(iter(roster.values())) < lapsed
        ):
            roster.popitem(last=False)

    def headcount(self, name: str, within_seconds: float) -> int:
        since = self._clock() - within_seconds
        newest_first = reversed(self._rosters.get(name, OrderedDict()).values())
        return sum(1 for _ in takewhile(lambda seen: seen >= since, newest_first))

    def clear(self) -> None:
        self._rosters.clear()
