from contextlib import ExitStack, closing

import pytest

from tests.support.router import Router
from tests.support.solver.pools import pools_of, restless
from tests.support.solver.server import solving
from tests.support.translating import APIS


@pytest.fixture(scope="package")
def solvers():
    """One scripted pool for each API, named after it."""
    with ExitStack() as stack:
        yield {api: stack.enter_context(solving(api, api)) for api in APIS}


@pytest.fixture(scope="package")
def mixed_router(solvers, tmp_path_factory):
    manifests = [*pools_of(solvers.values()), restless("mixed", solvers.values())]
    with closing(Router(tmp_path_factory.mktemp("mixed"), manifests)) as router:
        yield router
