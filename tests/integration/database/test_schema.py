import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect, text

import saar_router
from saar_router._database import schema
from saar_router._database.errors import DatabaseUnavailable
from tests.support.database import execute, opened

_MIGRATE_ON_CUE = """
import asyncio, logging, sys
from saar_router._database.database import Database
logging.basicConfig(level="INFO")
database = Database(sys.argv[1])
print(flush=True), input()
asyncio.run(database.read(lambda _: None))
"""


async def test_the_migrations_make_the_tables_that_the_code_uses(database_url):
    package = Path(saar_router.__file__).parent
    for file in package.rglob("*.py"):
        if "_database.schema import metadata" in file.read_text():
            import_module(".".join(file.relative_to(package.parent).with_suffix("").parts))

    def differences(connection):
        options = {"version_table": schema.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        return compare_metadata(context, schema.metadata)

    async with opened(database_url) as database:
        assert await database.read(differences) == []


def test_of_routers_that_start_at_once_one_migrates_and_none_fails(database_url):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", _MIGRATE_ON_CUE, database_url]
    routers = [subprocess.Popen(command, text=True, **pipes) for _ in range(3)]
    for router in routers:
        router.stdout.readline()
    for router in routers:
        print(file=router.stdin, flush=True)
    logs = "".join(router.communicate()[1] for router in routers)
    assert [router.returncode for router in routers] == [0, 0, 0], logs
    assert logs.count("up to date") == 1


async def test_tables_that_a_later_release_added_to_are_used_and_left_alone(database_url):
    async with opened(database_url) as later:
        await execute(later, "UPDATE saar_migration SET version_num = '9999'")
        await execute(later, "ALTER TABLE saar_spend ADD COLUMN more INTEGER DEFAULT 0")
    async with opened(database_url) as earlier:
        columns = await earlier.read(lambda c: inspect(c).get_columns("saar_spend"))
        revision = await earlier.read(lambda c: c.scalar(text("SELECT * FROM saar_migration")))
    assert (columns[-1]["name"], revision) == ("more", "9999")


async def test_a_later_format_stops_even_a_router_that_is_running(database_url):
    async with opened(database_url) as database:
        await execute(database, "UPDATE saar_format SET version = 2")
        with pytest.raises(DatabaseUnavailable, match=r"format 2.*Upgrade the router"):
            await execute(database, "DELETE FROM saar_spend")
