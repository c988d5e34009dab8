"""Helm adds no CRD in an upgrade, so a cluster may lack the Caller's."""

from saar_router.cluster._contract.names import ROUTING_MAP
from saar_router.cluster._contract.routing_map import CALLERS_KEY, RESOURCES_KEY
from tests.e2e.control_plane.processes import operator
from tests.e2e.harness.cluster import REPO, eventually
from tests.e2e.harness.objects import await_reason, decision, external_pool
from tests.support.manifests import caller

CRD = REPO / "crds" / "callers.yaml"


def test_the_operator_works_without_the_crd_and_takes_it_up_when_it_comes(control_plane):
    cluster = control_plane.new_namespace("no-callers")
    cluster.kubectl("delete", "-f", CRD)
    try:
        with operator(cluster, "--traffic-interval=1"):
            cluster.apply(external_pool("p", "http://models.invalid/v1"), decision("d", "p"))
            await_reason(cluster, "rd/d", "ResolvedRefs", "ResolvedRefs")

            cluster.kubectl("apply", "-f", CRD)
            eventually(lambda: cluster.apply(caller("team", budget={"amount": 5})) or True)
            eventually(lambda: "team" in cluster.get("configmap", ROUTING_MAP)["data"][CALLERS_KEY])
    finally:
        cluster.kubectl("apply", "-f", CRD)

    # A router of the last release reads this key alone, and would report an unknown kind.
    assert "Caller" not in cluster.get("configmap", ROUTING_MAP)["data"][RESOURCES_KEY]
