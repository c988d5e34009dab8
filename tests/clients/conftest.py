import pytest

from tests.clients import programs


@pytest.fixture(scope="session", autouse=True)
def installed():
    programs.install()
