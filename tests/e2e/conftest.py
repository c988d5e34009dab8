import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.e2e.harness import host, images
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.installation import Installation
from tests.e2e.harness.node import with_real_node

# KUBECONFIG is never consulted, so that no test lands on a cluster by accident.
EXISTING_CLUSTER = os.environ.get("SAAR_E2E_KUBECONFIG")


@pytest.fixture(scope="package", autouse=True)
def archives(request):
    """The real node's images, as a future: they are built while the control-plane tests run."""
    wanted = any("real_cluster" in test.fixturenames for test in request.session.items)
    if not wanted or EXISTING_CLUSTER or host.obstacle():
        yield None
        return

    def build():
        host.install_runtime()
        files = {test.path.name for test in request.session.items}
        images.export_images(folder, with_release="test_real_upgrade.py" in files)
        return folder

    with TemporaryDirectory(prefix="saar-images-") as folder, ThreadPoolExecutor(1) as thread:
        yield thread.submit(build)


@pytest.fixture(scope="package")
def real_cluster(archives, tmp_path_factory):
    """A cluster that runs pods, and the images that it has. The test files take turns on it."""
    if EXISTING_CLUSTER:
        prefix = os.environ.get("SAAR_E2E_IMAGE_PREFIX", "localhost")
        yield Cluster(Path(EXISTING_CLUSTER).resolve(strict=True)), images.Images(prefix)
    elif obstacle := host.obstacle():
        pytest.skip(f"real pods cannot run here: {obstacle}; `make e2e-kind` runs them on kind")
    else:
        with with_real_node(tmp_path_factory.mktemp("node"), archives.result()) as cluster:
            yield cluster, images.LOCAL


@pytest.fixture(autouse=True)
def _logs_for_a_failure_report(request):
    saar = request.getfixturevalue("saar") if "saar" in request.fixturenames else None
    yield
    if isinstance(saar, Installation):
        saar.print_logs()
