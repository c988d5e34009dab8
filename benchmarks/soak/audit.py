"""What must add up once the traffic has stopped: spend, slots and reservations."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass

import aiohttp

from benchmarks.soak.agents import Attempt
from benchmarks.soak.backends import POOLS, Backends
from benchmarks.soak.callers import ADMIN
from tests.support.redis import SentinelGroup

# A killed router loses its running turns and those of about its last 0.2 s.
_UNWRITTEN_SECONDS = 0.5
_PATIENCE_SECONDS = 40


@dataclass
class Spend:
    """In billionths, for the replies whose usage a backend reported."""

    served: int = 0
    at_risk: int = 0
    """The part that a router may not have seen, or may have taken with it when it was killed."""
    recorded: int = 0
    estimated_calls: int = 0

    def note(
        self, attempts: Iterable[Attempt], backends: Backends, kills: Mapping[str, float]
    ) -> None:
        for attempt in attempts:
            cost = backends.costs.pop(attempt.name, 0)
            was_lost = attempt.ended_at > kills.get(attempt.router, 1e99) - _UNWRITTEN_SECONDS
            self.served += cost
            self.at_risk += cost * (was_lost or attempt.outcome == "gave up waiting")

    @property
    def adds_up(self) -> bool:
        return self.served - self.at_risk <= self.recorded <= self.served

    async def read(self, http: aiohttp.ClientSession, routers: list[str]) -> None:
        """A router writes what it holds before it answers, so the last answer has everything."""
        for router in routers:
            query = f"{router}/v1/spend?from=2020-01"
            async with http.get(query, headers=ADMIN, raise_for_status=True) as response:
                total = (await response.json())["total"]
        self.recorded = round((total["cost"] - total["estimated_cost"]) * 10**9)
        self.estimated_calls = total["estimated_calls"]


async def leaked_slots(
    http: aiohttp.ClientSession, routers: list[str], backends: Backends
) -> list[str]:
    """Each router must be able to fill every slot of every pool."""
    leaks = []

    async def occupy(router: str, pool: str) -> None:
        body = {"model": pool, "messages": [{"role": "user", "content": "Hold"}], "user": "hold"}
        while True:
            async with http.post(f"{router}/v1/chat/completions", json=body, headers=ADMIN):
                await asyncio.sleep(0.2)

    async def all_are_held() -> bool:
        return backends.held == dict.fromkeys(POOLS, 2 * backends.slots)

    for router in routers:
        slots = [pool for pool in POOLS for _ in range(2 * backends.slots)]
        calls = [asyncio.create_task(occupy(router, pool)) for pool in slots]
        if not await _soon(all_are_held):
            leaks.append(f"{router} fills only {dict(backends.held)}")
        for call in calls:
            call.cancel()

        async def none_is_held() -> bool:
            return not backends.held.total()

        await _soon(none_is_held)
    return leaks


async def leaked_reservations(redis: SentinelGroup) -> list[str]:
    """Those of a killed router lapse. Only a router that has lost track of one keeps it alive."""
    open_holds: list[str] = []

    async def none_is_open() -> bool:
        client = redis.primary().client
        keys = client.scan_iter("saar:*holds", count=100_000)
        open_holds[:] = [f"{key.decode()}: {client.hlen(key)}" for key in keys]
        return not open_holds

    await _soon(none_is_open)
    return open_holds


async def _soon(check: Callable[[], Awaitable[bool]]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (holds := await check()) and time.monotonic() < deadline:
        await asyncio.sleep(0.2)
    return holds
