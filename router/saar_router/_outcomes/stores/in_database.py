"""Outcomes in SQLite or PostgreSQL. The sums stay for good, and a record for KEPT_DAYS."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import partial

import msgspec
from sqlalchemy import (
    Column,
    Connection,
    Date,
    Double,
    Index,
    Table,
    Text,
    bindparam,
    func,
    select,
    true,
)

from saar_router._database import dialects
from saar_router._database.schema import metadata
from saar_router._database.transactions import Transactions
from saar_router._outcomes.stores.contract import (
    BRIEF_DAYS,
    KEPT_DAYS,
    Edit,
    Life,
    Row,
    Sums,
)

RECORDS = Table(
    "saar_outcome_records",
    metadata,
    Column("name", Text, primary_key=True),
    Column("record", Text, nullable=False),
    Column("written", Date, nullable=False),
    Index("saar_outcome_records_written", "written"),
)
DAYS = Table(
    "saar_outcomes",
    metadata,
    Column("day", Date, primary_key=True),
    *(Column(name, Text, primary_key=True) for name in Row._fields[1:]),
    *(Column(name, Double, nullable=False) for name in Sums._fields),
)

_PRUNED_AT_ONCE = 2000
_PRUNE_AFTER_EDITS = 1000


class InDatabase:
    def __init__(self, database: Transactions) -> None:
        self._database = database
        self._unpruned = _PRUNE_AFTER_EDITS

    async def read(self, keys: Sequence[str]) -> dict[str, bytes]:
        query = select(RECORDS.c.name, RECORDS.c.record).where(RECORDS.c.name.in_(keys))
        found = await self._database.read(lambda connection: connection.execute(query).all())
        return {key: record.encode() for key, record in found if record}

    async def edit(self, keys: Sequence[str], edit: Edit, life: Life = Life.SESSION) -> None:
        today = datetime.now(UTC).date()
        self._unpruned += len(keys)
        if self._unpruned > _PRUNE_AFTER_EDITS:
            self._unpruned = 0
            await self._database.write(partial(_prune, today - timedelta(KEPT_DAYS)))
        # Records are pruned by this date alone, so an earlier one shortens a record's life.
        written = today - timedelta(KEPT_DAYS - BRIEF_DAYS if life is Life.BRIEF else 0)
        await self._database.write(partial(_edit, sorted(keys), edit, written))

    async def sums(self, first: date, last: date) -> list[tuple[Row, Sums]]:
        def fetch(connection: Connection) -> list[tuple[Row, Sums]]:
            found = connection.execute(select(DAYS).where(DAYS.c.day.between(first, last)))
            names = len(Row._fields)
            return [(Row(str(each[0]), *each[1:names]), Sums(*each[names:])) for each in found]

        return await self._database.read(fetch)

    async def close(self) -> None:
        """The database is shared, and its owner closes it."""


def _upsert(is_sqlite: bool) -> dialects.Insert:
    """An empty text leaves a record as it is."""
    given = dialects.members_of(is_sqlite, "records")
    # Without a WHERE, SQLite takes the ON of the conflict for that of a join.
    rows = select(given.c.key, given.c.value, bindparam("day", type_=Date)).where(true())
    store = dialects.insert(is_sqlite, RECORDS).from_select(RECORDS.c.keys(), rows)
    record = func.coalesce(func.nullif(store.excluded.record, ""), RECORDS.c.record)
    changes = {"record": record, "written": store.excluded.written}
    return store.on_conflict_do_update(index_elements=["name"], set_=changes)


_store = dialects.statement(_upsert)
_lock = dialects.statement(lambda kind: _upsert(kind).returning(RECORDS.c.name, RECORDS.c.record))
_add = dialects.adding_to(DAYS)


def _edit(keys: list[str], edit: Edit, written: date, connection: Connection) -> None:
    def given(records: dict[str, str]) -> dict[str, object]:
        return {"records": msgspec.json.encode(records).decode(), "day": written}

    # This reads and locks each record, also one that does not exist yet. All routers lock records
    # first and sums second, each in the order of their keys, so that they cannot deadlock.
    found = connection.execute(_lock(connection), given(dict.fromkeys(keys, ""))).all()
    records, days = {}, defaultdict[Row, list[Sums]](list)
    for key, record in found:
        if change := edit(key, record.encode()):
            records[key] = change.record.decode()
            for row, sums in change.sums:
                days[row].append(sums)
    if records:
        connection.execute(_store(connection), given(records))
    if days:
        connection.execute(_add(connection), [_day_row(row, days[row]) for row in sorted(days)])


def _day_row(row: Row, pieces: list[Sums]) -> dict[str, object]:
    total = Sums(*map(sum, zip(*pieces, strict=True)))
    return {**row._asdict(), "day": date.fromisoformat(row.day), **total._asdict()}


def _prune(oldest: date, connection: Connection) -> None:
    stale = select(RECORDS.c.name).where(RECORDS.c.written < oldest).limit(_PRUNED_AT_ONCE)
    unlocked = stale.with_for_update(skip_locked=True)
    connection.execute(RECORDS.delete().where(RECORDS.c.name.in_(unlocked)))
