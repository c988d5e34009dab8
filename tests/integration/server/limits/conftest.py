from contextlib import ExitStack, closing

import pytest

from tests.support.backend import Backend
from tests.support.budgets import Site
from tests.support.redis import RedisServer


@pytest.fixture(scope="module")
def _running_site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder))
        backends = [stack.enter_context(closing(Backend())) for _ in range(2)]
        site = stack.enter_context(closing(Site(folder, *backends, request.module.CALLERS, redis)))
        site.start(), site.start()
        yield site


@pytest.fixture
def site(_running_site):
    """Two routers with Redis and a database. Each test has its own among the module's CALLERS."""
    _running_site.reset()
    return _running_site
