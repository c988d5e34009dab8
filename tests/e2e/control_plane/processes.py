"""The operator and routers as processes beside a control plane."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from demo.processes import free_port, running
from saar_router.cluster._contract.names import ROUTER_LABELS, TOKEN_VARIABLE
from tests.e2e.harness.objects import play_pod, remove_pod

PROGRAMS = Path(sys.executable).parent


class Router(NamedTuple):
    http: httpx.Client


def _environment(cluster):
    return os.environ | {"KUBECONFIG": str(cluster.kubeconfig), TOKEN_VARIABLE: "for-reports"}


@contextmanager
def operator(cluster, *flags):
    command = [PROGRAMS / "saar-operator", "--namespace", cluster.namespace, *flags]
    with subprocess.Popen(command, env=_environment(cluster)) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def router(cluster, log, *flags, headers=None):
    """A ready router, with a pod that leads the operator to it."""
    port = free_port()
    url, pod = f"http://127.0.0.1:{port}", f"router-{port}"
    command = [PROGRAMS / "saar", "serve", "--namespace", cluster.namespace, "--port", str(port)]
    with (
        running([*command, *flags], f"{url}/ready", log, env=_environment(cluster)),
        httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client,
    ):
        play_pod(cluster, pod, port, ROUTER_LABELS)
        yield Router(client)
        remove_pod(cluster, pod)
