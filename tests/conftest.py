from contextlib import ExitStack
from itertools import count

import pytest
from hypothesis import HealthCheck, settings

from tests.support.backend import Backend
from tests.support.router import Router

pytest_plugins = ["tests.support.models", "tests.support.postgres", "tests.support.redis"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run a file stays in one process, as do all tests on the real node."""
    for item in items:
        on_node = item.path.parent.name == "e2e"
        file = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group("node" if on_node else file))


@pytest.fixture
def new_backend():
    """Starts scripted backends, which stop with the test."""
    with ExitStack() as stack:

        def start():
            backend = Backend()
            stack.callback(backend.close)
            return backend

        yield start


@pytest.fixture
def new_router(tmp_path):
    """Starts `saar serve` with manifests and flags. It stops with the test."""
    numbers = count()
    with ExitStack() as stack:

        def start(manifests, *flags, **options):
            router = Router(tmp_path / f"router-{next(numbers)}", manifests, *flags, **options)
            stack.callback(router.close)
            return router

        yield start
