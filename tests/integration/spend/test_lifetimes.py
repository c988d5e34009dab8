"""What spend outlives: routers that stop or are killed, and a database that is down or hung."""

import subprocess
import sys

import psycopg

from tests.support.agent import Agent
from tests.support.manifests import decision, pool
from tests.support.metrics import Scrape
from tests.support.postgres import PASSWORD
from tests.support.router import eventually

ALWAYS = {"from": "2020-01"}


def manifests(backend):
    return [pool("only", backend, price={"input": 1000}), decision("all", "only")]


def play(router, turns):
    for turn in range(turns):
        Agent(router, headers={"x-saar-user": f"user-{turn % 2}"}).say("hi").raise_for_status()


def total(router):
    response = router.http.get("/v1/spend", params=ALWAYS)
    return response.is_success and response.json()["total"]["cost"]


def test_turns_go_on_and_all_count_while_the_database_is_out(postgres, new_backend, new_router):
    url = postgres.new_database()
    with postgres.stopped():
        router = new_router(manifests(new_backend()), "--database-url", url)
        play(router, 10)
        refused = router.http.get("/v1/spend")
        scrape = Scrape(router)
    assert (refused.status_code, refused.json()["error"]["code"]) == (503, "database_unavailable")
    assert 2 <= scrape("database_backlog_rows", record="spend") <= 4
    assert scrape("database_errors_total") > 0
    assert eventually(lambda: total(router)) == 1

    # A turn that waited for the database would never end.
    with postgres.frozen():
        play(router, 10)
        router.process.terminate()
    assert router.process.wait() == 0

    with psycopg.connect(url) as connection:
        kept = connection.execute("SELECT sum(calls), sum(cost_billionths) FROM saar_spend")
        assert kept.fetchone() == (20, 2 * 10**9)
    assert "The database is unavailable" in router.log
    assert PASSWORD not in router.log + refused.text + scrape.text


def test_a_hung_database_holds_up_neither_the_start_nor_the_end(postgres, new_backend, new_router):
    with postgres.frozen():
        router = new_router(manifests(new_backend()), "--database-url", postgres.url())
        play(router, 1)
        router.process.terminate()
        assert router.process.wait(60) == 0
    assert "Stopping with 1 rows of spend unwritten" in router.log


def test_without_a_database_routers_share_it_in_redis(redis_url, new_backend, new_router):
    first, second = (new_router(manifests(new_backend()), "--redis-url", redis_url) for _ in "12")
    play(first, 3)
    play(second, 2)
    eventually(lambda: total(second) == 0.5)
    play(first, 1)
    first.close()

    assert total(second) == 0.6
    assert not second.http.get("/v1/spend").json()["lasting"]


def test_no_database_library_is_imported_until_it_is_needed():
    code = "import sys, saar_router.cli.main, saar_router.server.run; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"sqlalchemy", "alembic", "psycopg"} & set(loaded.stdout.split())
