"""Keeps the work on a large request from holding up the other streams.

A thread does not make it faster. It lets the event loop run between the steps, and all through a
search, since RE2 gives up the interpreter's lock.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

from saar_router.protocols.requests import Request, parse_request
from saar_router.resources.pool import Api

T = TypeVar("T")

LARGE_BODY_BYTES = 2**20
LONG_TEXT_BYTES = 16 * 2**10
"""A pattern that RE2 finds hard can take a microsecond or more for each byte."""

# Apart from asyncio's own threads, so that such requests cannot delay a reload.
_threads = ThreadPoolExecutor(4, "large-requests")


def in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(_threads, work)


def in_thread_of(caller: str, work: Callable[[], T]) -> asyncio.Future[T]:
    """For a team's own patterns: however slow they are, only that team waits for them."""
    return asyncio.get_running_loop().run_in_executor(_thread_of(caller), work)


@lru_cache(maxsize=256)
def _thread_of(caller: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "team-patterns")


async def read_request(api: Api, body: bytes) -> Request:
    if len(body) < LARGE_BODY_BYTES:
        return parse_request(api, body)
    request = await in_thread(lambda: parse_request(api, body))
    await in_thread(request.history.read_ahead)
    return request
