"""From the last release to this checkout, under sessions that never retry."""

import json

import pytest

from tests.e2e.harness import release
from tests.e2e.harness.cluster import CHART, eventually
from tests.e2e.harness.installation import ROUTERS, installed
from tests.e2e.harness.objects import await_reason, decision

pytestmark = [
    pytest.mark.timeout(1500),
    pytest.mark.skipif(
        not release.is_in_history(),
        reason=f"this clone lacks {release.COMMIT}: git fetch --unshallow",
    ),
]

GENERATED = {"saar-api-keys": "keys", "saar-redis": "password", "saar-cluster-token": "token"}
POOLS = ("modelpool/small", "modelpool/large")


def apply_crds(cluster, chart):
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", chart / "crds")


@pytest.fixture(scope="module")
def saar(real_cluster):
    cluster, images = real_cluster
    chart = release.source() / "charts" / "saar"
    cluster.kubectl("delete", "--ignore-not-found", "-f", CHART / "crds")
    tag = images.released.rpartition(":")[2]
    try:
        with installed(real_cluster, f"image.tag={tag}", chart=chart) as saar:
            saar.cluster.apply(
                saar.pool("small", quality=0.6),
                saar.pool("large", {"gpus": 2, "args": ["-dp=2"]}, quality=0.9),
                decision("agentic", "small", "large", session={"policy": "PerRequest"}),
            )
            saar.wait("Ready", *POOLS)
            saar.wait("Programmed", "routingdecision/agentic")
            yield saar
    finally:
        apply_crds(cluster, CHART)


def model_processes(saar):
    pods = saar.pods("saar.dev/pool").values()
    assert not any("deletionTimestamp" in pod["metadata"] for pod in pods)
    return {p["metadata"]["uid"]: p["status"]["containerStatuses"][0]["containerID"] for p in pods}


def router_images(saar):
    return {pod["spec"]["containers"][0]["image"] for pod in saar.pods(ROUTERS).values()}


def edit_takes_effect(saar, priority):
    saar.cluster.patch("routingdecision", "agentic", {"spec": {"priority": priority}})
    await_reason(saar.cluster, "routingdecision/agentic", "Programmed", "Programmed")
    saar.wait("Ready", *POOLS)


def test_an_upgrade_fails_no_request_and_restarts_no_model(saar):
    cluster, images = saar.cluster, saar.images
    models = model_processes(saar)
    generated = {name: saar.secret(name, key) for name, key in GENERATED.items()}
    first = saar.call("/v1/responses", {"model": "auto", "input": "Hello."}, x_saar_demand="0")
    assert "supports" not in json.dumps(cluster.get("crd", "modelpools.saar.dev")["spec"])

    with saar.sessions() as traffic:
        # Either step may come first, so the CRDs are tried with the old operator and taken back.
        apply_crds(cluster, CHART)
        traffic.enter_phase("the new CRDs, with the old operator")
        edit_takes_effect(saar, 4)
        cluster.kubectl("delete", "crd", "callers.saar.dev")
        apply_crds(cluster, release.source() / "charts" / "saar")
        saar.wait("Ready", *POOLS)

        # Paused, the old routers read what the new operator writes for longer than a moment.
        cluster.kubectl("rollout", "pause", "deployment/saar-router")
        tag = images.saar.rpartition(":")[2]
        cluster.helm(
            "upgrade", "saar", CHART, "--reset-then-reuse-values", f"--set=image.tag={tag}"
        )
        eventually(lambda: cluster.get("pdb", "small"), timeout=240)
        traffic.enter_phase("the new operator, with the old CRDs and routers")
        edit_takes_effect(saar, 1)

        apply_crds(cluster, CHART)
        traffic.enter_phase("the new CRDs, with the old routers")
        edit_takes_effect(saar, 2)
        assert router_images(saar) == {images.released}
        assert "is not loaded" not in cluster.kubectl("logs", "-l", ROUTERS, "--tail=-1")

        cluster.kubectl("rollout", "resume", "deployment/saar-router")
        eventually(lambda: router_images(saar) == {images.saar}, timeout=300)
        edit_takes_effect(saar, 3)

    traffic.assert_undisturbed()
    assert model_processes(saar) == models
    assert {name: saar.secret(name, key) for name, key in GENERATED.items()} == generated
    later = {"model": "auto", "input": "Go on.", "previous_response_id": first.json()["id"]}
    reply = saar.call("/v1/responses", later, x_saar_demand="1")
    assert reply.headers["x-saar-reason"] == "provider_state_lock"
    assert reply.json()["served_by"] == first.json()["served_by"]
    await_reason(cluster, "modelpool/large", "ResponsesStore", "SeveralApiServers")
