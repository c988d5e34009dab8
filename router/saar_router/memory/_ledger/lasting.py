"""Counts that never expire: which tables they are, their bounds, and their store in one process.

`redis/lua/lasting.lua` keeps the same bounds.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping

from saar_router.memory._ledger.tables import TOTALS, added

_LASTING_KINDS = frozenset({TOTALS, "habits"})
"""A table lasts if its name, up to any colon, is one of these. Others expire with the traces."""

MAX_TABLES = 4096
"""Beyond it, the table that was written longest ago goes, such as a deleted decision's."""

MAX_ROWS = 5000
KEPT_ROWS = 4500
"""A row of the totals is `pool|decision|caller`. Beyond the most, those written last are kept."""


def lasts(table: str) -> bool:
    return table.partition(":")[0] in _LASTING_KINDS


class Lasting:
    def __init__(self) -> None:
        self._tables = OrderedDict[str, dict[str, float]]()
        self._rows = OrderedDict[str, None]()

    def count(self, table: str, amounts: Mapping[str, float], fade_above: float | None) -> None:
        self._tables[table] = added(self._tables.pop(table, {}), amounts, fade_above)
        if table == TOTALS:
            self._bound_totals({field.partition("|")[2] for field in amounts})
        if len(self._tables) > MAX_TABLES:
            self._tables.popitem(last=False)

    def counts(self, table: str) -> dict[str, float]:
        return dict(self._tables.get(table, {}))

    def clear(self) -> None:
        self._tables.clear()
        self._rows.clear()

    def _bound_totals(self, written_rows: Iterable[str]) -> None:
        for row in written_rows:
            self._rows[row] = None
            self._rows.move_to_end(row)
        if len(self._rows) > MAX_ROWS:
            while len(self._rows) > KEPT_ROWS:
                self._rows.popitem(last=False)
            self._tables[TOTALS] = _merged(self._tables[TOTALS], set(self._rows))


def _merged(totals: Mapping[str, float], kept: set[str]) -> dict[str, float]:
    """Another row loses its caller, and its pool and decision unless a kept row has both."""
    in_use = set(map(_without_caller, kept))
    merged = defaultdict[str, float](float)
    for field, amount in totals.items():
        name, _, row = field.partition("|")
        if row not in kept:
            row = _without_caller(row) if _without_caller(row) in in_use else "||"
        merged[f"{name}|{row}"] += amount
    return dict(merged)


def _without_caller(row: str) -> str:
    return "|".join(row.split("|")[:2]) + "|"
