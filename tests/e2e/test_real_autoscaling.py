"""Autoscaling with real pods, in the file's order."""

import pytest

from tests.e2e.harness.cluster import eventually
from tests.e2e.harness.installation import installed
from tests.e2e.harness.objects import await_reason, decision

pytestmark = pytest.mark.timeout(1500)

QUESTION = [{"role": "user", "content": "Where is the bug?"}]
SOON_IDLE = {"idleTimeoutSeconds": 5}
IDLE_SECONDS = 5


@pytest.fixture(scope="module")
def saar(real_cluster):
    with installed(real_cluster) as saar:
        slow = {"args": [f"--start-seconds={IDLE_SECONDS + 3}"]}
        bounds = {"minReplicas": 0, "maxReplicas": 3, "idleSeconds": IDLE_SECONDS}
        static = {"selector": {"type": "Static"}}
        saar.cluster.apply(
            saar.pool("sleepy", slow, autoscaling=bounds),
            saar.pool("elastic", autoscaling=bounds, maxConcurrentRequests=2),
            saar.pool("spare"),
            decision("falling-back", "sleepy", "spare", models=["falling-back"], **static),
            decision("waiting", "elastic", session=SOON_IDLE),
        )
        saar.wait("Ready", "modelpool/spare")
        saar.wait("Programmed", "routingdecision/falling-back", "routingdecision/waiting")
        yield saar


def test_a_session_wakes_a_pool_that_loads_slowly_and_comes_home_to_it(saar):
    def turn():
        body = {"model": "falling-back", "messages": QUESTION}
        reply = saar.call("/v1/chat/completions", body, x_session_id="early-bird")
        return reply.json()["served_by"]["model"], reply.headers["x-saar-reason"]

    await_reason(saar.cluster, "mp/sleepy", "Ready", "Asleep")
    assert turn() == ("org/spare", "new_session")
    await_reason(saar.cluster, "mp/sleepy", "Ready", "Waking")
    saar.wait("Ready", "modelpool/sleepy")
    # A router may hear of the replica a moment after the operator.
    home = eventually(lambda: (served := turn())[0] == "org/sleepy" and served)
    assert home == ("org/sleepy", "fallback_return")
    await_reason(saar.cluster, "mp/sleepy", "Ready", "Asleep")
    eventually(lambda: not saar.pods("saar.dev/pool=sleepy"))


def test_a_pool_grows_from_zero_under_sessions_and_drains_back_without_a_failure(saar):
    def ready():
        return saar.cluster.get("mp/elastic")["status"]["readyReplicas"]

    with saar.sessions() as traffic:
        eventually(lambda: ready() > 1)
        traffic.enter_phase("grown")
        saar.cluster.patch("mp", "elastic", {"spec": {"autoscaling": {"maxReplicas": 1}}})
        eventually(lambda: len(saar.pods("saar.dev/pool=elastic")) == 1)
    assert (traffic.failures, traffic.violations) == ([], [])
    assert len({turn["served_by"]["pod"] for turn in traffic.turns}) > 1
    await_reason(saar.cluster, "mp/elastic", "Ready", "Asleep")
    eventually(lambda: not saar.pods("saar.dev/pool=elastic"))
    print(saar.cluster.kubectl("get", "modelpools", "-o", "wide"))
