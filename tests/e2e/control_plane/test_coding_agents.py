"""examples/coding-agents.yaml, set up by the commands at its top."""

import re

from tests.e2e.control_plane.processes import operator
from tests.e2e.harness.cluster import eventually
from tests.e2e.harness.objects import await_pods, await_reason, published, set_pod_status
from tests.support.examples import CODING_AGENTS


def test_its_commands_give_running_pools_and_decisions_without_a_warning(control_plane):
    cluster = control_plane.new_namespace("coding-agents")
    commands = re.findall(r"^#   kubectl -n saar (.+)$", CODING_AGENTS.read_text(), re.MULTILINE)
    with operator(cluster):
        for command in commands:
            words = command.split()
            cluster.kubectl(*(CODING_AGENTS if w.startswith("examples/") else w for w in words))
        try:
            for name, gpus in (("small", "1"), ("medium", "4")):
                (pod,) = await_pods(cluster, name, 1)
                [container] = cluster.get("pod", pod)["spec"]["containers"]
                assert container["resources"]["limits"]["amd.com/gpu"] == gpus
                set_pod_status(cluster, pod)
                await_reason(cluster, f"mp/{name}", "Ready", "ReplicasReady")
            await_reason(cluster, "mp/frontier", "Ready", "External")
            for item in cluster.get("routingdecisions")["items"]:
                name = item["metadata"]["name"]
                await_reason(cluster, f"rd/{name}", "ResolvedRefs", "ResolvedRefs")
                eventually(lambda name=name: name in published(cluster))
            items = cluster.get("saar")["items"]
            conditions = [c for i in items for c in i["status"]["conditions"]]
            assert [c["message"] for c in conditions if c["type"] == "Warning"] == []
        finally:
            # The other tests need the node's GPUs.
            cluster.kubectl("delete", "saar,deployments", "--all", "--wait=false")
            cluster.kubectl("delete", "pods", "--all", "--force", "--grace-period=0")
