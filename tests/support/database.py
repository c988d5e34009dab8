"""The router's own access to a database, for tests of what is built on it."""

from contextlib import asynccontextmanager

from sqlalchemy import text

from saar_router._database.database import Database


@asynccontextmanager
async def opened(url):
    database = Database(url)
    try:
        yield database
    finally:
        await database.close()


async def execute(database, statement):
    await database.write(lambda connection: connection.execute(text(statement)).close())


async def rows_of(database, query):
    return await database.read(lambda connection: list(map(tuple, connection.execute(text(query)))))
