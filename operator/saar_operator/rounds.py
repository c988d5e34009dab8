"""Work that is redone whenever something may have changed."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from saar_router.cluster._kube.api import ApiError

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
STUCK_SECONDS = 600


class Rounds:
    """Runs `work` when woken and at least every `period`; sooner while it returns False."""

    def __init__(self, work: Callable[[], Awaitable[bool]], period: float, rest: float) -> None:
        self._work = work
        self._period = period
        self._rest = rest
        self._woken = asyncio.Event()
        self._last_ended = time.monotonic()

    def wake(self) -> None:
        self._woken.set()

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self._last_ended > self._period + STUCK_SECONDS

    async def run(self) -> None:
        retry = FIRST_RETRY_SECONDS
        while True:
            self._woken.clear()
            settled = await self._attempt()
            self._last_ended = time.monotonic()
            wait = self._period if settled else min(retry, self._period)
            retry = FIRST_RETRY_SECONDS if settled else 2 * wait
            # A burst of events, such as a long kubectl apply, then takes few rounds.
            await asyncio.sleep(self._rest)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), max(0, wait - self._rest))

    async def _attempt(self) -> bool:
        try:
            return await self._work()
        except ApiError as error:
            log.warning("Will try again: %s", error)
        except Exception:
            log.exception("Will try again")
        return False
