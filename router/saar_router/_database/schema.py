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
# Alembic keeps the running migration in a global.
_alembic_in_use = threading.Lock()

log = logging.getLogger(__name__)
logging.getLogger("alembic").setLevel(logging.WARNING)


def migrate(connection: Connection) -> None:
    """Call in a transaction that writes, so that a killed router leaves no half of a schema."""
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    scripts = ScriptDirectory.from_config(config)
    dialects.lock_schema(connection)
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    found = context.get_current_revision()
    if found == scripts.get_current_head():
        return
    if found is None or found in {script.revision for script in scripts.walk_revisions()}:
        with _alembic_in_use:
            command.upgrade(config, "head")
        log.info("Brought the database's tables up to date")
    else:
        check_format(connection)
        log.info("A later release has added to the database's tables. This router can use them")


def check_format(connection: Connection) -> None:
    found = connection.scalar(select(_FORMAT.c.version))
    if found != FORMAT_VERSION:
        raise DatabaseUnavailable(
            f"it has format {found}, and this router knows format {FORMAT_VERSION}. "
            "Upgrade the router"
        )
