"""A router's watch on its pools' pods, when the API server stalls, refuses or garbles it."""

import asyncio

import pytest

from saar_operator.plan._publish.publication import routing_map
from saar_operator.plan._publish.routing import Routing
from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster.follow import follow_cluster
from tests.e2e.control_plane.api_proxy import BAD_WATCHES, WATCHES, api_proxy
from tests.e2e.harness.cluster import eventually
from tests.e2e.harness.objects import play_replica, remove_pod


@pytest.mark.parametrize("fault", ["stalled", *BAD_WATCHES])
async def test_a_deletion_that_the_watch_missed_is_found(
    control_plane, new_backend, tmp_path, monkeypatch, fault
):
    cluster = control_plane.new_namespace(f"following-{fault}")
    cluster.apply(routing_map(Routing(), Snapshot()))
    pod, uid = play_replica(cluster, "qwen", new_backend())
    announced = []

    def delete_unseen():
        eventually(lambda: announced[-1]["qwen"][0].id == f"{uid}.0")
        eventually(lambda: proxy.count("GET", "pods?watch"))
        if fault == "stalled":
            proxy.stall_open_watches()
        else:
            proxy.replies[WATCHES] = BAD_WATCHES[fault]
            eventually(lambda: proxy.refused >= 3)
        remove_pod(cluster, pod)
        eventually(lambda: announced[-1] == {})

    async def ignore(configuration):
        pass

    with api_proxy(cluster, tmp_path) as proxy:
        monkeypatch.setenv("KUBECONFIG", str(proxy.cluster.kubeconfig))
        async with asyncio.TaskGroup() as tasks:
            following = follow_cluster(cluster.namespace, ignore, announced.append, watch_seconds=1)
            task = tasks.create_task(following)
            await asyncio.to_thread(delete_unseen)
            task.cancel()
