"""The chart's alerts and Grafana dashboard, as rendered, on a real Prometheus."""

import json
import math
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from string import Template

import pytest
import yaml

from tests.e2e.harness.cluster import CHART, program, run
from tests.integration.server.observers.prometheus import prometheus
from tests.support.agent import Agent
from tests.support.backend import Raw, failure
from tests.support.engine_metrics import MeteredBackend, vllm_page
from tests.support.manifests import caller, decision, pool
from tests.support.replies import Answer

PRICE = {"input": 2, "cachedInput": 1, "output": 4}
LAST_BASIC_PANEL = 19
"""The later ones are of queues, budgets and the database, and may be empty without those."""


@pytest.fixture(scope="module")
def chart():
    wanted = {"enabled": True, "labels": {"release": "watch"}}
    values = {"monitoring": dict.fromkeys(["serviceMonitor", "alerts", "grafanaDashboard"], wanted)}
    command = [program("helm"), "template", "saar", CHART, "-n", "shared", "-f", "-"]
    objects = filter(None, yaml.safe_load_all(run(*command, stdin=json.dumps(values))))
    return {f"{found['kind']}/{found['metadata']['name']}": found for found in objects}


def grafana_queries(chart, namespace, last_panel=math.inf):
    dashboard = json.loads(chart["ConfigMap/saar-grafana-dashboard"]["data"]["saar.json"])
    variables = {"namespace": namespace, "__rate_interval": "10m", "__range": "1h"}
    panels = [panel for panel in dashboard["panels"] if panel["id"] <= last_panel]
    targets = [target for panel in panels for target in panel["targets"]]
    return [Template(target["expr"]).substitute(variables) for target in targets]


def until_none_left(missing, act=lambda: None):
    """A rate needs its counter to rise between two scrapes, so `act` is repeated."""
    deadline = time.monotonic() + 90
    while left := missing():
        assert time.monotonic() < deadline, left
        act()
        time.sleep(0.3)


@pytest.fixture
def tiny():
    with closing(MeteredBackend(vllm_page(capacity=10))) as backend:
        yield backend


def test_the_service_monitor_selects_one_service_of_the_routers(chart):
    monitor = chart["ServiceMonitor/saar"]
    wanted = monitor["spec"]["selector"]["matchLabels"].items()
    services = [found for found in chart.values() if found["kind"] == "Service"]
    (service,) = [found for found in services if wanted <= found["metadata"]["labels"].items()]

    pod_labels = chart["Deployment/saar-router"]["spec"]["template"]["metadata"]["labels"]
    assert service["spec"]["selector"].items() <= pod_labels.items()
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    for name in ("ServiceMonitor/saar", "PrometheusRule/saar", "ConfigMap/saar-grafana-dashboard"):
        assert chart[name]["metadata"]["labels"]["release"] == "watch"


def test_every_panel_has_data_and_every_alert_notices_its_fault(
    chart, tmp_path, new_backend, new_router, redis_server, tiny
):
    small, large = new_backend(), new_backend()
    manifests = [
        pool("small", small, quality=0.1, price=PRICE),
        pool("large", large, quality=0.9, price=PRICE),
        pool("tiny", tiny, queue={"maxWaitSeconds": 0}),
        decision("general", "small", "large"),
    ]
    sharing = ["--workers", 2, "--redis-url", redis_server.url, "--max-in-flight", 4]
    sharing += ["--database-url", f"sqlite:///{tmp_path}/saar.db"]
    routers = {
        "alone": new_router(manifests),
        "shared": new_router(manifests, *sharing),
    }
    (tmp_path / "keys").write_text("team:key\nhasty:hasty\nfree:free\n")
    team = caller("team", budget={"amount": 0.00023})
    stalled = new_backend()
    narrow = pool("narrow", stalled, maxConcurrentRequests=1, queue={"maxWaitSeconds": 1})
    limited = [team, caller("hasty", limits={"requestsPerMinute": 1}), narrow]
    keys = "--api-keys-file", tmp_path / "keys"
    keyed = new_router([*manifests, *limited], *keys, "--redis-url", redis_server.url)
    shared, rules = routers["shared"], chart["PrometheusRule/saar"]["spec"]
    small.default = large.default = Answer(calls=["call"], cached=50)

    def play_sessions():
        for router in routers.values():
            agent = Agent(router, stream=True, headers={"connection": "close"})
            agent.say("hi", 0.1)
            agent.say("harder", 0.9)
            large.will(failure(400))
            agent.answer_tools()
            agent.say("hi", model="missing")

    with prometheus(tmp_path, [*routers.items(), ("shared", keyed)], rules) as server:

        def empty(queries):
            return [query for query in queries if not any(map(math.isfinite, server.values(query)))]

        def expect_alerts(*names, act=lambda: None):
            until_none_left(lambda: set(names) - set(server.alerts()), act)
            active = server.alerts()
            noticed.update({name: active[name]["annotations"] for name in names})

        noticed = {}
        basic = [q for name in routers for q in grafana_queries(chart, name, LAST_BASIC_PANEL)]
        until_none_left(lambda: empty(basic), play_sessions)
        until_none_left(lambda: server.values("sort(saar_workers)") != [1, 1, 2])
        served = sum(len(backend.seen) for backend in (small, large))
        until_none_left(
            lambda: server.values('sum(saar_requests_total{status!="503"})') != [served]
        )
        # A busy machine is slow in earnest, and may miss a scrape or Redis's deadline.
        unprovoked = set(server.alerts()) - {"SaarRoutingSlow", "SaarRoutersDown"}
        assert not unprovoked or "SaarMemoryErrors" in unprovoked

        expect_alerts(
            "SaarSessionIdsMissing",
            act=lambda: [Agent(shared, session=False).say("hi", 0.1) for _ in range(20)],
        )
        expect_alerts("SaarPoolShort", act=lambda: Agent(shared, model="tiny").say("hi"))
        Agent(keyed, headers={"x-api-key": "key"}).say("hi", 0.1)
        expect_alerts("SaarBudgetLow")
        assert noticed["SaarBudgetLow"]["summary"] == "Caller team has spent 82.61% of its budget."

        def as_caller(key, **fields):
            return Agent(keyed, headers={"x-api-key": key}, **fields).say("hi", 0.1)

        def press():
            as_caller("key"), as_caller("hasty")
            threads.submit(as_caller, "free", model="narrow")

        stalled.will(Raw([release := threading.Event()], status=400))
        with ThreadPoolExecutor(8) as threads:
            try:
                of_callers = "SaarBudgetSpent", "SaarCallerLimited"
                expect_alerts(*of_callers, "SaarTurnsWaiting", "SaarQueueRefusing", act=press)
            finally:
                release.set()
        expect_alerts("SaarRoutersFull", act=lambda: overfill(shared, small))

        with closing(sqlite3.connect(tmp_path / "saar.db", isolation_level=None)) as database:
            refuse = "BEFORE INSERT ON saar_spend BEGIN SELECT raise(ABORT, 'no'); END"
            database.execute(f"CREATE TRIGGER refuse {refuse}")
            expect_alerts("SaarRecordIncomplete", act=play_sessions)
            database.execute("DROP TABLE saar_spend")
            expect_alerts("SaarDatabaseErrors", act=play_sessions)

        shared.file.write_text("kind: [")
        expect_alerts("SaarReloadFailing")

        locked = Agent(shared)
        locked.say("hard", 0.9)
        large.stop()
        expect_alerts(
            "SaarPoolDown", "SaarLocksRefused", "SaarTurnsFailing", act=locked.answer_tools
        )

        small.default = failure(402)
        expect_alerts("SaarPoolRefusing", act=lambda: Agent(shared, model="small").say("hi"))
        until_none_left(lambda: empty(grafana_queries(chart, "shared")))
        small.reset()

        def wait_on_redis():
            with redis_server.frozen():
                Agent(shared).say("hi", 0.1)

        expect_alerts("SaarMemoryErrors", "SaarRoutingSlow", act=wait_on_redis)
        with redis_server.frozen():
            expect_alerts("SaarLimitsDegraded", act=lambda: as_caller("hasty"))
        shared.close(), keyed.close()
        expect_alerts("SaarRoutersDown")
    large.start()

    assert set(noticed) == {rule["alert"] for rule in rules["groups"][0]["rules"]}
    assert noticed["SaarPoolDown"]["summary"] == "Every replica of pool large is down."
    assert "error expanding template" not in json.dumps(noticed)


def overfill(router, backend):
    """Nine requests at once, for two workers that take four each."""
    release = threading.Event()
    backend.will(*[Raw([release], status=400)] * 8)
    with ThreadPoolExecutor(9) as threads:
        calls = [threads.submit(Agent(router).say, "hi", 0.1) for _ in range(9)]
        next(as_completed(calls))
        release.set()
    backend.script.clear()
