from contextlib import closing

import pytest

from tests.integration.server.dashboard.chromium import chromium
from tests.integration.server.dashboard.showcase import showcase
from tests.support.redis import redis_bin


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with showcase(tmp_path_factory.mktemp("showcase")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    # Its installation needs the event loop that the browser is about to occupy.
    redis_bin()
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A test fails on any script error, breach of the security policy, or outside request."""
    faults = []

    def note_message(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def note_request(request):
        if not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    with closing(browser.new_page()) as page:
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", note_message)
        page.on("request", note_request)
        page.clock.install()
        yield page
    assert not faults
