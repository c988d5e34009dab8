"""Spend in SQLite or PostgreSQL: one row for each day, caller, user, pool and decision."""

from datetime import date
from functools import partial

from sqlalchemy import BigInteger, Column, Connection, Date, Table, Text, cast, func, select

from saar_router._database import dialects
from saar_router._database.database import Database
from saar_router._database.schema import metadata
from saar_router._spend.contract import MAX_SUMS, Amounts, Key, Question, Sums

_STORED_AS = {"cost": "cost_billionths", "estimated_cost": "estimated_cost_billionths"}

SPEND = Table(
    "saar_spend",
    metadata,
    Column("day", Date, primary_key=True),
    Column("caller", Text, primary_key=True),
    # In PostgreSQL, a report's plain `SELECT user` would give the name of the login.
    Column("user_name", Text, primary_key=True, key="user"),
    Column("pool", Text, primary_key=True),
    Column("decision", Text, primary_key=True),
    *(
        Column(_STORED_AS.get(name, name), BigInteger, nullable=False, key=name)
        for name in Amounts._fields
    ),
    sqlite_with_rowid=False,
)
_add = dialects.adding_to(SPEND)


class InDatabase:
    lasting = True

    def __init__(self, database: Database) -> None:
        self._database = database
        self._writer = database.writer("spend", add_rows, Amounts.plus)

    def add(self, key: Key, amounts: Amounts) -> None:
        self._writer.add(key, amounts)

    async def flush(self) -> None:
        await self._writer.flush()

    async def sums(self, question: Question) -> Sums:
        return await self._database.read(partial(_sums, question))


def add_rows(connection: Connection, rows: dict[Key, Amounts]) -> None:
    connection.execute(
        _add(connection),
        [
            key._asdict() | amounts._asdict() | {"day": date.fromisoformat(key.day)}
            for key, amounts in sorted(rows.items())
        ],
    )


def _sums(question: Question, connection: Connection) -> Sums:
    groups = [SPEND.c[name] for name in question.by]
    names = [dialects.day_text(connection, c) if c is SPEND.c.day else c for c in groups]
    # PostgreSQL would make each sum a decimal.
    sums = [cast(func.sum(SPEND.c[name]), BigInteger) for name in Amounts._fields]
    query = select(*names, *sums).where(SPEND.c.day.between(question.first, question.last))
    if question.caller is not None:
        query = query.where(SPEND.c.caller == question.caller)
    # In the order of the primary key, the database can often do without sorting.
    query = query.group_by(*(SPEND.c[name] for name in Key._fields if name in question.by))
    rows, width = connection.execute(query.limit(MAX_SUMS + 1)).all(), len(groups)
    return {row[:width]: Amounts._make(row[width:]) for row in rows}
