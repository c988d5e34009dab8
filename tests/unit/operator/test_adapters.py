import pytest

from saar_operator.plan._publish.routing import plan_routing
from saar_operator.plan._status.statuses import Evidence, plan_statuses
from saar_operator.plan._workloads.workloads import wanted_objects
from saar_router.cluster._contract.report import AdapterFigures, Report
from saar_router.resources._kinds import Key
from saar_router.resources.parsing import parse_resource
from tests.e2e.harness.objects import adapter_pool
from tests.unit.operator.snapshots import local, pod, snapshot, stored

BASE = local(vllm={"maxAdapters": 1})
SQL = stored(adapter_pool("sql", "qwen"))
A, B = "uid-a.0", "uid-b.0"
CRASHING = pod("a", ready=False, state={"waiting": {"reason": "CrashLoopBackOff"}})


def report(*holders, **failures):
    figures = AdapterFigures(list(holders), {f"uid-{n}.0": why for n, why in failures.items()})
    return Report(generations={"uid-sql": 1}, adapters={"sql": figures})


@pytest.mark.parametrize(
    ("pods", "reports", "reason", "holders", "words"),
    [
        ([pod("a"), pod("b")], [report(A, B)] * 2, "AdapterLoaded", 2, "2 of 2"),
        ([pod("a"), pod("b")], [report(A, B), report(A)], "Loading", 1, "1 of 2"),
        ([pod("a"), pod("b", restartCount=1)], [report(A, B)], "Loading", 1, "1 of 2"),
        ([pod("a"), pod("b", ready=False)], [report(A, B)], "AdapterLoaded", 1, "1 of 2"),
        ([pod("a"), pod("b", draining=True)], [report(A, B)], "AdapterLoaded", 1, "1 of 1"),
        ([pod("a"), pod("b")], [report(A, b="rank 64 > 16")], "LoadFailed", 1, "rank 64 > 16"),
        ([pod("a", ready=False)], [report()], "Starting", 0, "Its base qwen"),
        ([CRASHING], [report()], "CrashLoop", 0, "kubectl logs --previous a -n saar"),
        ([pod("a")], [Report()], "Pending", 0, "router"),
        ([pod("a")], [None], "NoRouters", 0, "Routers load"),
    ],
)
def test_status_counts_only_the_replicas_that_hold_it(pods, reports, reason, holders, words):
    state = snapshot(SQL, BASE, pool_pods=pods)
    workloads = {"qwen": {"metadata": {"generation": 1}, "spec": {"replicas": 2}}, "sql": None}
    found = Evidence(state, plan_routing(state), workloads, reports, None, "now")
    (status,) = (status for item, status in plan_statuses(found) if item is SQL)
    ready = status["conditions"][0]
    assert (ready["reason"], status["readyReplicas"]) == (reason, holders)
    assert ready["status"] == str(reason == "AdapterLoaded")
    assert words in ready["message"]
    assert "-n saar -n" not in ready["message"]


def test_a_newcomer_does_not_take_the_place_of_a_published_adapter():
    newcomer = stored(adapter_pool("earlier-by-name", "qwen"))
    routing = plan_routing(snapshot(newcomer, SQL, BASE, after=snapshot(SQL, BASE)))
    assert routing.pools.keys() == {"qwen", "sql"}
    assert routing.refusals[Key("ModelPool", "earlier-by-name")].reason == "NoRoomForAdapter"


def test_an_adapter_outlives_its_base_and_says_so():
    routing = plan_routing(snapshot(SQL, after=snapshot(SQL, BASE)))
    assert routing.refusals[Key("ModelPool", "sql")].reason == "BaseNotFound"
    assert "sql" in routing.pools


def test_an_adapter_runs_nothing_and_changes_nothing_of_its_base():
    def objects(item, *others):
        return wanted_objects(parse_resource(item), snapshot(item, *others), "image")

    assert objects(SQL, BASE) == []
    assert objects(BASE, SQL) == objects(BASE)
