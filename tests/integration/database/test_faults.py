from operator import add

import pytest
from sqlalchemy import make_url, text

from saar_router._database.errors import DatabaseUnavailable
from saar_router._database.transactions import Transactions
from saar_router._database.url import parse_database_url
from tests.support.database import execute, opened, rows_of
from tests.support.postgres import PASSWORD
from tests.support.relay import Relay

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"


def append(connection, rows):
    statement = text("INSERT INTO written VALUES (:amount)")
    connection.execute(statement, [{"amount": amount} for amount in rows.values()])


async def test_a_batch_whose_commit_got_no_reply_counts_once(postgres):
    def append_and_lose_the_reply(connection, rows):
        append(connection, rows)
        relay.lose_next_reply = True

    with Relay(postgres.port) as relay:
        url = postgres.new_database().replace(f":{postgres.port}/", f":{make_url(relay.url).port}/")
        async with opened(url) as database:
            await execute(database, "CREATE TABLE written (amount INTEGER)")
            writer = database.writer("test", append_and_lose_the_reply, add)
            writer.add("row", 5)
            with pytest.raises(DatabaseUnavailable):
                await writer.flush()
            assert (await rows_of(database, "SELECT * FROM written"), writer.backlog) == ([(5,)], 1)

            await writer.flush()
            assert (await rows_of(database, "SELECT * FROM written"), writer.backlog) == ([(5,)], 0)


async def test_a_row_that_is_refused_does_not_take_its_batch_along(database_url):
    async with opened(database_url) as database:
        await execute(database, "CREATE TABLE written (amount INTEGER CHECK (amount > 0))")
        writer = database.writer("test", append, add)
        for amount in (1, -2, 3, 2**70, 5):
            writer.add(amount, amount)
        await writer.flush()

        assert await rows_of(database, "SELECT * FROM written") == [(1,), (3,), (5,)]
        assert writer.lost == 2


async def test_a_transaction_past_its_deadline_lets_go_of_its_locks(database_url):
    def hold_the_format(connection):
        held.append(connection.execute(text("UPDATE saar_format SET version = 2")).rowcount)
        connection.execute(text(ENDLESS))

    held, impatient = [], Transactions(parse_database_url(database_url), deadline_seconds=0.5)
    while not held:
        with pytest.raises(DatabaseUnavailable):
            await impatient.write(hold_the_format)
    async with opened(database_url) as database:
        await execute(database, "UPDATE saar_format SET version = version")
        assert await rows_of(database, "SELECT * FROM saar_format") == [(1,)]
    impatient.disconnect()


async def test_a_hung_server_gets_a_deadline_and_a_restarted_one_goes_unnoticed(postgres):
    url = postgres.new_database()
    impatient = Transactions(parse_database_url(url), deadline_seconds=0.2)
    async with opened(url) as database:
        await execute(database, "SELECT 1")
        with postgres.frozen(), pytest.raises(DatabaseUnavailable, match=r"no answer in 0\.2 s"):
            await impatient.read(lambda _: None)
        impatient.disconnect()

        with postgres.stopped():
            pass
        assert (await rows_of(database, "SELECT 1"), database.failures) == ([(1,)], 0)


async def test_a_wrong_password_is_named_and_not_shown(postgres, caplog):
    async with opened(postgres.url().replace(PASSWORD, "my-secret")) as database:
        with pytest.raises(DatabaseUnavailable, match="password authentication failed"):
            await rows_of(database, "SELECT 1")
    assert "password authentication failed" in caplog.text
    assert "my-secret" not in caplog.text
