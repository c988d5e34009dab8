"""Keeps the work on a long report from stalling the streams."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# Apart from asyncio's own threads, so that many reports cannot delay a reload.
_threads = ThreadPoolExecutor(2, "spend-reports")


async def in_report_thread(work: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_threads, work, *arguments)
