"""Reads `--database-url`. No message repeats any part of a PostgreSQL URL."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

_POSTGRESQL = ("postgresql", "postgres", "postgresql+psycopg")
_FORMS = "must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST:PORT/DATABASE"


def parse_database_url(text: str) -> URL:
    try:
        # A Secret that was made from a file ends in a newline.
        url = make_url(text.strip())
    except (ArgumentError, ValueError):
        raise _fault(_FORMS) from None
    scheme = url.drivername.lower()
    if scheme == "sqlite":
        return _sqlite(url)
    if scheme not in _POSTGRESQL:
        raise _fault(_FORMS)
    # The rest of such a password would be taken for the host, which errors name.
    if text.count("@") > 1 or "password=" in text.rpartition("@")[0]:
        raise _fault("has an @ in a name or a password. Write it as %40")
    return url.set(drivername="postgresql+psycopg")


def check_database_url(text: str) -> None:
    """Raises ValueError for what no later try would mend. PostgreSQL is not contacted."""
    url = parse_database_url(text)
    if url.drivername != "sqlite":
        return
    file = Path(url.database or "")
    if not file.parent.is_dir():
        raise _fault(f"names a file in {file.parent}, which is not a folder")
    try:
        with closing(sqlite3.connect(file, timeout=0)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise _fault(f"names {file}: {error}") from None


def _sqlite(url: URL) -> URL:
    if url.host or url.username or url.query or url.database in (None, "", ":memory:"):
        raise _fault("must name a file, as sqlite:///relative.db or sqlite:////absolute/path.db")
    return URL.create("sqlite", database=str(Path(url.database or "").expanduser().absolute()))


def _fault(what: str) -> ValueError:
    return ValueError(f"--database-url {what}")
