from contextlib import closing

from tests.support.budgets import Site
from tests.support.metrics import Scrape
from tests.support.router import eventually

CALLERS = {
    "flushed": {"budget": {"amount": 10, "perUser": 2}},
    "cut-off": {"budget": {"amount": 6}},
    "paced": {"limits": {"requestsPerMinute": 6}},
    "stalled": {"budget": {"amount": 10}},
    "reborn": {"budget": {"amount": 2}},
}


def served(site, name, tries, **options):
    return sum(site.ask(name, **options).is_success for _ in range(tries))


def wait_for_redis(site):
    for router in site.routers:
        eventually(lambda r=router: Scrape(r)("limits_degraded") == 0)


def test_after_redis_is_emptied_a_router_that_saw_nothing_refuses_at_once(site):
    assert served(site, "flushed", 3, user="ann") == site.recorded("flushed") == 2
    site.spent("flushed", router=1)

    site.redis.client.flushall()

    assert served(site, "flushed", 1, user="ann", router=1) == 0
    assert site.spent("flushed", router=1) == 2
    assert sum(Scrape(r)("budget_restores_total", caller="flushed") for r in site.routers) >= 1


def test_without_redis_each_router_allows_its_share_and_later_they_add_up(site):
    assert served(site, "cut-off", 2) == 2
    eventually(lambda: site.spent("cut-off", router=1) == 2)
    # Each router has then counted the other since both are there.
    first = eventually(lambda: len(seen := beats(site)) == 2 and max(seen))
    eventually(lambda: min(beats(site)) > first)

    site.redis.stop()
    try:
        for number, router in enumerate(site.routers):
            assert served(site, "cut-off", 4, router=number) == 2
            assert served(site, "paced", 5, router=number) == 3
            assert (Scrape(router)("limits_degraded"), Scrape(router)("limits_share")) == (1, 0.5)
        assert "by this router's share while Redis is unreachable" in site.ask("paced").text
    finally:
        site.redis.start()

    wait_for_redis(site)
    eventually(lambda: site.spent("cut-off") == site.spent("cut-off", router=1) == 6)


def beats(site):
    return [at for _, at in site.redis.client.zrange("saar:1:a1:routers", 0, -1, withscores=True)]


def test_commands_that_a_stalled_redis_runs_late_charge_nothing_twice(site):
    def stall(seen):
        site.redis.freeze()
        return site.dear.default(seen)

    site.dear.will(stall)
    try:
        assert served(site, "stalled", 2) == 2
    finally:
        site.redis.thaw()

    wait_for_redis(site)
    eventually(lambda: site.spent("stalled", router=1) >= 2)
    assert site.spent("stalled") == site.recorded("stalled") == 2


def test_a_budget_goes_on_from_the_record_when_all_else_is_lost(site):
    assert served(site, "reborn", 3) == 2
    for router in site.routers:
        router.close()
    site.routers.clear()
    site.redis.client.flushall()

    site.start()

    assert served(site, "reborn", 1) == 0
    site.start()


def test_without_a_database_an_idle_router_restores_what_it_alone_knows(tmp_path, site):
    callers = {"only": {"budget": {"amount": 2}}, "users": {"budget": {"amount": 9, "perUser": 1}}}
    with closing(Site(tmp_path, site.dear, site.cheap, callers, site.redis, database=False)) as own:
        own.start(), own.start()
        assert served(own, "users", 2, user="ann") == 1
        assert own.spent("users", router=1) == 1
        assert served(own, "only", 3) == 2

        site.redis.client.flushall()

        assert own.spent("users", router=1) == 1
        assert served(own, "only", 1, router=1) == 0
        assert served(own, "users", 1, user="ann", router=1) == 0
