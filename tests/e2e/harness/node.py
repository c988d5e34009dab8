"""A cluster of one real node, inside namespaces of its own.

This process stays outside them: kubectl and helm enter the node's network through nsenter.
"""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.e2e.harness.cluster import REPO, eventually, program
from tests.e2e.harness.control_plane import control_plane
from tests.e2e.harness.host import footprints

NODE = "node1"
VOLUMES = 16
API_FLAGS = [
    "--kubelet-preferred-address-types=InternalIP",
    "--kubelet-client-certificate=tls.crt",
    "--kubelet-client-key=tls.key",
]


@contextmanager
def with_real_node(folder, images):
    """`images` is a folder of archives. The runtime must be installed."""
    before = footprints()
    with ExitStack() as stack:
        log = folder / "node.log"
        output = stack.enter_context(log.open("w"))
        servers = Path(program("kubelet")).parent
        node = stack.enter_context(
            subprocess.Popen(
                ["bash", REPO / "tests" / "e2e" / "node" / "confine.sh"],
                cwd=folder,
                env=os.environ | {"IMAGES": str(images), "SERVERS": str(servers)},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C must not skip its cleanup
            )
        )

        def wait_for(check):
            eventually(lambda: node.poll() is not None or check(), timeout=300)
            assert node.poll() is None, f"the node stopped:\n{log.read_text()}"

        wait_for((folder / "ready").exists)
        enter = ("nsenter", "--net", "--target", (folder / "unshare.pid").read_text().strip())
        cluster = stack.enter_context(control_plane(folder, "10.200.0.1", API_FLAGS, enter=enter))
        os.write(node.stdin.fileno(), b"\n")
        wait_for(lambda: cluster.kubectl("wait", "--for=condition=Ready", f"node/{NODE}"))
        cluster.advertise_gpus(NODE, 8)
        cluster.apply(*(_local_volume(folder / f"volume-{n}") for n in range(VOLUMES)))
        yield cluster
    assert footprints() == before, "the node left traces on this machine"


def _local_volume(path):
    """Nothing provisions volumes here, so each installation's Redis uses up one of these."""
    path.mkdir()
    on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": path.name},
        "spec": {
            "capacity": {"storage": "100Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(path)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
        },
    }
