"""Routers see a faster clock and fewer tokens, so that a run takes seconds and little CPU."""

import asyncio
import time

TOKEN_DIVISOR = 16


def scaled_tokens(tokens: int) -> int:
    return -(-tokens // TOKEN_DIVISOR)


class Clock:
    """Simulated seconds since it was started."""

    def __init__(self, speed: float) -> None:
        self.speed = speed
        self._origin: float | None = None

    def start(self) -> None:
        self._origin = time.monotonic()

    def now(self) -> float:
        return 0 if self._origin is None else (time.monotonic() - self._origin) * self.speed

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds / self.speed)
