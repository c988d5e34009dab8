"""The ledger on a Redis that is no cluster."""

import asyncio
from collections.abc import Callable

from saar_router.memory._ledger.contract import USUAL_ROSTERS, Batch, RosterLimits
from saar_router.memory.redis._ledger_scope import SINGLE_SCOPE, LedgerScope
from saar_router.memory.redis.client import Client


class RedisLedger:
    """While a batch is unconfirmed, it refuses others. Those are safe to extend and offer again."""

    def __init__(
        self,
        client: Client,
        ttl_seconds: float,
        max_traces: int,
        on_error: Callable[[], None],
        *,
        rosters: RosterLimits = USUAL_ROSTERS,
    ) -> None:
        self._client = client
        self._scope = LedgerScope(client, SINGLE_SCOPE, ttl_seconds, max_traces, on_error, rosters)
        self._keeper = asyncio.create_task(self._scope.keep_totals())

    async def append(self, batch: Batch) -> None:
        await self._scope.send_unconfirmed()
        self._scope.take(batch)
        await self._scope.send_or_repeat()

    async def trace(self, trace_id: str) -> bytes | None:
        return await self._scope.trace(trace_id)

    async def traces(
        self, index: str, *, after: str | None, limit: int, newest_first: bool
    ) -> list[bytes]:
        return [data for _, data in await self._scope.page(index, after, limit, newest_first)]

    async def counts(self, table: str) -> dict[str, float]:
        return await self._scope.counts(table)

    async def headcount(self, roster: str, within_seconds: float) -> int:
        return await self._scope.headcount(roster, within_seconds)

    async def close(self) -> None:
        self._keeper.cancel()
        await self._scope.finish()
        await self._client.close()
