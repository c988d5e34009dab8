"""Outcomes in SQLite or PostgreSQL. The sums stay for good, and a record for KEPT_DAYS."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import partial

from sqlalchemy import Column, Connection, Date, Double, Index, Table, Text, bindparam, select

from saar_router._database import dialects
from saar_router._database.schema import metadata
from saar_router._database.transactions import Transactions
from saar_router._outcomes.stores.contract import (
    BRIEF_DAYS,
    KEPT_DAYS,
    NO_SUMS,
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


def _edit(keys: list[str], edit: Edit, written: date, connection: Connection) -> None:
    # This reads and locks each record, also one that does not exist yet. All routers lock records
    # first and sums second, each in the order of their keys, so that they cannot deadlock.
    lock = dialects.insert(connection, RECORDS)
    lock = lock.on_conflict_do_update(index_elements=["name"], set_={"written": written})
    blanks = [{"name": key, "record": "", "written": written} for key in keys]
    found = connection.execute(lock.returning(RECORDS.c.name, RECORDS.c.record), blanks).all()

    records, days = [], dict[Row, Sums]()
    for key, record in found:
        if change := edit(key, record.encode()):
            records.append({"key": key, "record": change.record.decode()})
            for row, sums in change.sums:
                days[row] = days.get(row, NO_SUMS).plus(sums)
    if records:
        connection.execute(RECORDS.update().where(RECORDS.c.name == bindparam("key")), records)
    if days:
        _add(connection, days)


def _add(connection: Connection, days: dict[Row, Sums]) -> None:
    add = dialects.insert(connection, DAYS)
    totals = {name: DAYS.c[name] + add.excluded[name] for name in Sums._fields}
    connection.execute(
        add.on_conflict_do_update(index_elements=Row._fields, set_=totals),
        [
            {**row._asdict(), "day": date.fromisoformat(row.day), **sums._asdict()}
            for row, sums in sorted(days.items())
        ],
    )


def _prune(oldest: date, connection: Connection) -> None:
    stale = select(RECORDS.c.name).where(RECORDS.c.written < oldest).limit(_PRUNED_AT_ONCE)
    unlocked = stale.with_for_update(skip_locked=True)
    connection.execute(RECORDS.delete().where(RECORDS.c.name.in_(unlocked)))
