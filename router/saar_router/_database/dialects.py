"""All that differs between SQLite and PostgreSQL."""

import socket
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import (
    JSON,
    URL,
    ColumnElement,
    Connection,
    Engine,
    Table,
    TableValuedAlias,
    Text,
    bindparam,
    cast,
    create_engine,
    event,
    func,
    type_coerce,
)
from sqlalchemy.dialects import postgresql, sqlite

_CONNECT_SECONDS = 5
_SQLITE_BUSY_SECONDS = 5
_MIGRATION_LOCK = int.from_bytes(b"saar")

T = TypeVar("T")
Insert = postgresql.Insert | sqlite.Insert
"""One that has `on_conflict_do_update`."""


def statement(build: Callable[[bool], T]) -> Callable[[Connection], T]:
    """Builds it once for each kind of database, since that takes longer than running it.

    `build` is told whether the database is SQLite.
    """
    built = cache(build)
    return lambda connection: built(_is_sqlite(connection))


def insert(is_sqlite: bool, table: Table) -> Insert:
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


def adding_to(table: Table) -> Callable[[Connection], Insert]:
    """An INSERT that adds its numbers to those of a row with the same key."""

    def build(is_sqlite: bool) -> Insert:
        rows = insert(is_sqlite, table)
        sums = {c.key: c + rows.excluded[c.key] for c in table.columns if not c.primary_key}
        return rows.on_conflict_do_update(index_elements=table.primary_key, set_=sums)

    return statement(build)


def members_of(is_sqlite: bool, parameter: str) -> TableValuedAlias:
    """The `key` and `value` of each text in a JSON object, in its order.

    The drivers take far longer for many parameters than for one long one.
    """
    text = bindparam(parameter, type_=Text)
    members = func.json_each(text) if is_sqlite else func.json_each_text(cast(text, JSON))
    return members.table_valued("key", "value")


def day_text(connection: Connection, day: ColumnElement[Any]) -> ColumnElement[str]:
    """As YYYY-MM-DD, whatever the server's style of dates."""
    return type_coerce(day if _is_sqlite(connection) else func.to_char(day, "YYYY-MM-DD"), Text)


def open_engine(url: URL) -> Engine:
    # Transactions bounds how many connections are in use.
    options: dict[str, Any] = {"pool_size": 2, "max_overflow": -1, "hide_parameters": True}
    if url.drivername == "sqlite":
        # Python's own BEGIN would leave out reads and changes of the schema.
        arguments = {"timeout": _SQLITE_BUSY_SECONDS, "isolation_level": None}
        engine = create_engine(url, connect_args=arguments, **options)
        event.listen(engine, "connect", _use_write_ahead_log)
        return engine
    defaults = {"connect_timeout": str(_CONNECT_SECONDS), "application_name": "saar"}
    return create_engine(
        url.set(query=defaults | dict(url.query)),
        # Prepared statements do not pass through every connection pooler.
        connect_args={"prepare_threshold": None},
        # A migration must see what the holder of the lock committed while it waited.
        isolation_level="READ COMMITTED",
        **options,
    )


def begin(connection: Connection, writes: bool, seconds: float) -> None:
    if _is_sqlite(connection):
        # A reader that turns into a writer fails at once if another wrote meanwhile.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
        return
    # A router that vanishes in a transaction must not keep its locks from the others.
    limit = round(seconds * 1000)
    connection.exec_driver_sql(
        f"SET LOCAL statement_timeout = {limit};"
        f"SET LOCAL idle_in_transaction_session_timeout = {limit}"
    )


def lock_schema(connection: Connection) -> None:
    """Until the end of a transaction that writes. SQLite has only one of those at a time."""
    if not _is_sqlite(connection):
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")


@contextmanager
def interrupter(connection: Connection) -> Iterator[Callable[[], None]]:
    """Gives a function with which another thread makes the running statement fail."""
    driver: Any = connection.connection.driver_connection
    if _is_sqlite(connection):
        yield driver.interrupt
        return
    # A server that hangs would not answer a request to cancel either.
    with socket.socket(fileno=socket.dup(driver.fileno())) as line:

        def hang_up() -> None:
            with suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)

        yield hang_up


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _use_write_ahead_log(connection: sqlite3.Connection, _: object) -> None:
    """With it, a report and a write do not wait for each other."""
    # Processes that switch a new file at the same moment are refused without the usual wait.
    deadline = time.monotonic() + _SQLITE_BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
