"""Brings a database's tables up to this release, whichever routers do so at the same time."""

import logging
import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Column, Connection, Integer, MetaData, Table, select

from saar_router._database import dialects
from saar_router._database.errors import DatabaseUnavailable

FORMAT_VERSION = 1
"""A migration raises it only if it does more than add: earlier routers then stop writing."""
VERSION_TABLE = "saar_migration"

metadata = MetaData()
"""Each feature defines its tables on it. A test compares them with what the migrations make."""

_FORMAT = Table("saar_format", metadata, Column("version", Integer, nullable=False))
_READ_FORMAT = select(_FORMAT.c.version)
_MIGRATIONS = Path(__file__).with_name("migrations")
# Alembic keeps the running migration in a global.
_alembic_in_use = threading.Lock()

log = logging.getLogger(__name__)


def is_behind(connection: Connection) -> bool:
    """A revision that is unknown here is a later release's, and `check_format` rules on it."""
    scripts = ScriptDirectory(_MIGRATIONS)
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    _, *earlier = (script.revision for script in scripts.walk_revisions())
    return context.get_current_revision() in (None, *earlier)


def migrate(connection: Connection) -> None:
    """Call in a transaction that writes, so that a killed router leaves no half of a schema."""
    dialects.lock_schema(connection)
    if not is_behind(connection):
        return
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with _alembic_in_use:
        command.upgrade(config, "head")
    log.info("Brought the database's tables up to date")


def check_format(connection: Connection) -> None:
    found = connection.scalar(_READ_FORMAT)
    if found != FORMAT_VERSION:
        raise DatabaseUnavailable(
            f"it has format {found}, and this router knows format {FORMAT_VERSION}. "
            "Upgrade the router"
        )
