"""The callers' accounts in Redis. Each caller's keys share a shard."""

import asyncio
import secrets
import time
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from saar_router.memory._accounts.contract import LEASE_SECONDS, WINDOW_SECONDS, Ask, Hold, Terms
from saar_router.memory._accounts.periods import Span
from saar_router.memory.redis.client import Client
from saar_router.memory.redis.scripts import _RENEW, _ROUTERS, _SETTLE, _TAKE, PREFIX

_KEPT_AFTER_PERIOD_SECONDS = 86_400

Reply = asyncio.Future[Any]
"""It begins with the spend of each user in `known`, and whether Redis was behind on any."""


class RedisAccounts:
    """Each method sends its command at once, so commands keep the order of the calls."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._process = secrets.token_hex(8)
        self._counted_at = 0

    def take(
        self, caller: str, terms: Terms, hold: Hold, ask: Ask, known: Mapping[str, int]
    ) -> Reply:
        given = {
            "id": hold.id,
            "budgets": list(hold.budgets.values()),
            "prompt": hold.tokens,
            "requests": terms.requests,
            "tokens": terms.tokens,
            "concurrency": terms.concurrency,
            "amount": ask.amount,
            "beyond": ask.beyond,
            "moves_down": ask.moves_down,
        }
        return self._run(_TAKE, caller, hold.span, known, given)

    def settle(
        self, caller: str, hold: Hold, cost: int, tokens: int | None, known: Mapping[str, int]
    ) -> Reply:
        given = {"id": hold.id, "cost": cost, "tokens": tokens}
        return self._run(_SETTLE, caller, hold.span, known, given)

    def renew(
        self, caller: str, span: Span | None, holds: Iterable[Hold], known: Mapping[str, int]
    ) -> Reply:
        listed = [(hold.id, list(hold.budgets), hold.amount) for hold in holds]
        return self._run(_RENEW, caller, span, known, {"holds": listed})

    async def count_routers(self) -> tuple[int, bool]:
        """With whether Redis has forgotten the last count, and so perhaps some spend too."""
        keys, arguments = (f"{PREFIX}a1:routers",), (self._process, LEASE_SECONDS)
        routers, now, last = await self._client.run(_ROUTERS, keys, arguments)
        has_forgotten, self._counted_at = last < self._counted_at, now
        return routers, has_forgotten

    def _run(
        self,
        script: str,
        caller: str,
        span: Span | None,
        known: Mapping[str, int],
        given: dict[str, Any],
    ) -> Reply:
        left = span.seconds_left(time.time()) if span else 0
        given["known"] = list(known.items())
        given["lease"], given["window"] = LEASE_SECONDS * 1000, WINDOW_SECONDS
        given["lifetime"] = int(max(0, left)) + _KEPT_AFTER_PERIOD_SECONDS
        return self._client.run(script, _keys_of(caller, span), (msgspec.msgpack.encode(given),))

    async def close(self) -> None:
        await self._client.close()


@lru_cache(maxsize=4096)
def _keys_of(caller: str, span: Span | None) -> tuple[str, ...]:
    scope = f"{PREFIX}a1:{{{caller}}}"
    spend = f"{scope}:spend:{span.first_day}:{span.end}" if span else f"{scope}:spend"
    return f"{scope}:holds", f"{scope}:leases", f"{scope}:minute", spend
