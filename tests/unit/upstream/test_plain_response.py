import asyncio
from unittest.mock import Mock

import pytest

from saar_router.upstream._http.plain_response import PlainResponse


@pytest.mark.parametrize(("size", "is_taken_at_once"), [(200, True), (256_000, False)])
async def test_a_pool_that_floods_waits_its_turn_in_the_event_loop(size, is_taken_at_once):
    transport, taken = Mock(**{"is_closing.return_value": False}), []

    def take(piece):
        taken.append(piece)
        return bool(piece)

    response = PlainResponse(transport, lambda _: None)
    response.feed(b"HTTP/1.1 200 OK\r\n\r\n")
    reading = asyncio.create_task(response.feed_to(take))
    await asyncio.sleep(0)

    response.feed(b"x" * size)
    assert bool(taken) == is_taken_at_once
    assert transport.pause_reading.called != is_taken_at_once

    await asyncio.sleep(0)
    assert transport.resume_reading.call_count == transport.pause_reading.call_count
    response.feed(b"y")
    response.feed_end(None)
    await reading
    assert b"".join(taken) == b"x" * size + b"y"
