import pytest

from saar_router.protocols.errors import ApiError
from saar_router.protocols.sse import MAX_EVENT_BYTES, EventSplitter


def test_an_event_past_the_cap_is_refused_and_not_kept():
    splitter = EventSplitter()
    assert splitter.feed(bytes(MAX_EVENT_BYTES)) == []

    with pytest.raises(ApiError, match="over 64 MiB"):
        splitter.feed(b"a")

    assert len(splitter.unfinished) == 0
