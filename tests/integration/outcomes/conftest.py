import pytest

from tests.support.backend import Backend


@pytest.fixture(scope="module")
def backend():
    """Every pool's. The pool that served a turn is read from the router's headers."""
    backend = Backend()
    yield backend
    backend.close()
