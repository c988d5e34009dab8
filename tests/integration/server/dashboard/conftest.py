import pytest

from tests.integration.server.dashboard.showcase import showcase


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with showcase(tmp_path_factory.mktemp("showcase")) as running:
        yield running
