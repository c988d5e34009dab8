"""LoRA adapters from files, on an external base of two replicas. The tests share two routers."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from tests.support.agent import Agent
from tests.support.backend import Raw
from tests.support.lora import BASE, LoraBackend
from tests.support.manifests import decision, pool
from tests.support.metrics import Scrape
from tests.support.router import Router, eventually, route_of


def adapter(name, source, base="base"):
    return pool(
        name, adapter={"pool": base, "source": source}, price={"input": 7, "cachedInput": 1}
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        first, second, single = (stack.enter_context(closing(LoraBackend())) for _ in range(3))
        first.adapters["foreign"] = "someone/else"
        manifests = [
            pool("base", first, second, external={"apiKey": {"env": "BASE_KEY"}}),
            pool("narrow", single, model=BASE, maxConcurrentRequests=1, queue={}),
            adapter("sql", "org/sql"),
            adapter("poet", "org/poet", base="narrow"),
            decision("all", "sql", "base", selector={"type": "Static"}),
        ]
        routers = [
            stack.enter_context(
                closing(Router(tmp_path_factory.mktemp("router"), manifests, env={"BASE_KEY": "k"}))
            )
            for _ in range(2)
        ]

        def reload(*more):
            with ThreadPoolExecutor() as threads:
                list(threads.map(lambda router: router.reload([*manifests, *more]), routers))

        yield SimpleNamespace(
            router=routers[0], first=first, second=second, single=single, reload=reload
        )


def ask(site, model):
    return Agent(site.router, model=model).say("Hello")


def weights(site, model):
    return ask(site, model).raise_for_status().json()["choices"][0]["message"]["content"]


def await_holders(site, name, count):
    eventually(lambda: Scrape(site.router)("pool_healthy_replicas", pool=name) == count)


def test_an_adapter_has_its_own_weights_and_price_and_its_bases_key_and_window(site):
    await_holders(site, "sql", 2)
    assert (weights(site, "sql"), weights(site, "base")) == ("org/sql", BASE)
    assert site.router.trace(ask(site, "sql"))["cost"] == pytest.approx(100 * 7 / 1e6)
    seen = [*site.first.seen, *site.second.seen]
    assert {each.headers["authorization"] for each in seen} == {"Bearer k"}
    too_long = Agent(site.router, model="sql").say("word " * 20_000)
    assert too_long.json()["error"]["code"] == "context_length_exceeded"


def test_a_replica_that_lost_the_adapter_gets_it_again_and_none_of_its_turns_until_then(site):
    await_holders(site, "sql", 2)
    site.first.loads_may_end.clear()
    try:
        del site.first.adapters["sql-model"]
        assert {weights(site, "sql") for _ in range(10)} == {"org/sql"}
        await_holders(site, "sql", 1)
        site.first.seen.clear()
        assert {weights(site, name) for name in ["sql", "base"] * 20} == {"org/sql", BASE}
        assert site.first.turns(BASE)
        assert site.first.turns("sql-model") == []
    finally:
        site.first.loads_may_end.set()
    eventually(lambda: weights(site, "sql") and site.first.turns("sql-model"))


def test_a_turn_waits_in_the_bases_queue_while_the_only_replica_loads(site):
    await_holders(site, "poet", 1)
    site.single.loads_may_end.clear()
    site.single.adapters.clear()
    with ThreadPoolExecutor() as threads:
        try:
            waiting = threads.submit(weights, site, "poet")
            eventually(lambda: Scrape(site.router)("pool_waiting_turns", pool="narrow"))
            assert weights(site, "narrow") == BASE
        finally:
            site.single.loads_may_end.set()
        assert waiting.result() == "org/poet"


def test_an_adapter_and_its_base_share_their_slots(site):
    await_holders(site, "poet", 1)
    release, serve = threading.Event(), site.single.default
    site.single.default = lambda seen: Raw([release], 400) if seen.api else serve(seen)
    site.single.seen.clear()
    with ThreadPoolExecutor() as threads:
        try:
            threads.submit(ask, site, "narrow")
            eventually(lambda: site.single.turns(BASE))
            site.single.default = serve
            waiting = threads.submit(weights, site, "poet")
            eventually(lambda: Scrape(site.router)("pool_waiting_turns", pool="narrow"))
            assert site.single.turns("poet-model") == []
        finally:
            release.set()
        assert waiting.result() == "org/poet"


def test_an_adapter_that_cannot_load_is_passed_over_and_nobody_waits_for_it(site):
    broken = adapter("broken", "org/missing", base="narrow")
    rule = decision("odd", "broken", "base", models=["odd"], selector={"type": "Static"})
    site.reload(broken, rule)
    eventually(lambda: "No adapter found for org/missing" in site.router.log)
    refused = ask(site, "broken")
    assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
    assert route_of(ask(site, "odd"))[0] == "base"


def test_a_new_source_is_loaded_a_bad_one_is_not_and_a_removed_adapter_is_unloaded(site):
    replicas = site.first, site.second
    site.reload(adapter("tuned", "org/v1"))
    await_holders(site, "tuned", 2)

    site.reload(adapter("tuned", "org/missing-v2"))
    eventually(lambda: "No adapter found for org/missing-v2" in site.router.log)
    assert weights(site, "tuned") == "org/v1"

    site.reload(adapter("tuned", "org/v2"))
    eventually(lambda: all(each.adapters.get("tuned-model") == "org/v2" for each in replicas))
    eventually(lambda: not any(each.reloading_each_step for each in replicas))
    eventually(lambda: ask(site, "tuned").is_success)
    assert weights(site, "tuned") == "org/v2"

    site.reload()
    eventually(lambda: not any("tuned-model" in each.adapters for each in replicas))
    assert site.first.adapters.keys() == {"foreign", "sql-model"}
