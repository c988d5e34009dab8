"""The ledger on a Redis Cluster: twelve parts, spread evenly over the shards.

A batch is divided among the parts, and a read asks them all. The single scope that serves other
Redis layouts is read with them, since earlier releases wrote there. It also keeps the few tables
that fade, which needs their whole sum in one place.
"""

import asyncio
import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from zlib import crc32

from saar_router.memory._ledger import lasting
from saar_router.memory._ledger.contract import Batch, RosterLimits
from saar_router.memory._ledger.tables import TOTALS
from saar_router.memory.redis._ledger_scope import SINGLE_SCOPE, LedgerScope
from saar_router.memory.redis.client import Client

SCOPES = tuple(f"ledger{n}" for n in (401, 717, 367, 774, 357, 727, 777, 461, 724, 337, 747, 451))
"""One in the middle of each twelfth of the hash slots. They are part of the stored format."""

_TRACES_IN_A_RUN = 50
"""A router gives a part this many before it turns to the next, so most batches need one part."""
_FEWEST_TRACES_IN_A_PART = 1000
_MOST_UNCONFIRMED = 1200


class SpreadLedger:
    def __init__(
        self,
        client: Client,
        ttl_seconds: float,
        max_traces: int,
        on_error: Callable[[], None],
        *,
        rosters: RosterLimits,
    ) -> None:
        self._client = client
        self._single = LedgerScope(client, SINGLE_SCOPE, ttl_seconds, max_traces, on_error, rosters)
        self._keeper = asyncio.create_task(self._single.keep_totals())
        self._trace_parts = min(len(SCOPES), max(1, max_traces // _FEWEST_TRACES_IN_A_PART))
        most_traces = math.ceil(max_traces / self._trace_parts)
        # Members fall unevenly, and none may give way before the roster as a whole is full.
        rosters = rosters._replace(members=math.ceil(1.1 * rosters.members / len(SCOPES)))
        self._parts = [
            LedgerScope(
                client, scope, ttl_seconds, most_traces, on_error, rosters, sharing_rows=len(SCOPES)
            )
            for scope in SCOPES
        ]
        self._all = [*self._parts, self._single]
        self._dealt = count(random.randrange(len(SCOPES)) * _TRACES_IN_A_RUN)

    async def append(self, batch: Batch) -> None:
        if all(part.backlog for part in self._parts):
            await self._parts[0].send_unconfirmed()
        shares = self._divide(batch)
        reachable = [part for part in shares if not part.backlog]
        for part, share in shares.items():
            if part.backlog < _MOST_UNCONFIRMED:
                part.take(share)
        await asyncio.gather(*(part.send_or_repeat() for part in reachable))

    async def trace(self, trace_id: str) -> bytes | None:
        reads = (part.trace(trace_id) for part in self._all)
        replies = await asyncio.gather(*reads, return_exceptions=True)
        for reply in sorted(replies, key=lambda reply: not isinstance(reply, bytes)):
            if isinstance(reply, BaseException):
                raise reply
            if reply is not None:
                return reply
        return None

    async def traces(
        self, index: str, *, after: str | None, limit: int, newest_first: bool
    ) -> list[bytes]:
        """Asks each part for little more than its share, and again while it may have more."""
        found: list[tuple[str, bytes]] = []
        unfinished = dict.fromkeys(self._all, after)
        size = min(limit, limit // self._trace_parts + _TRACES_IN_A_RUN)
        while unfinished and limit:
            pages = await asyncio.gather(
                *(part.page(index, last, size, newest_first) for part, last in unfinished.items())
            )
            found += (trace for page in pages for trace in page)
            found = sorted(found, reverse=newest_first)[:limit]
            inside = {trace_id for trace_id, _ in found[: limit - 1]}
            unfinished = {
                part: page[-1][0]
                for part, page in zip(unfinished, pages, strict=True)
                if len(page) == size and page[-1][0] in inside
            }
        return [data for _, data in found]

    async def counts(self, table: str) -> dict[str, float]:
        if _stays_whole(table):
            return await self._single.counts(table)
        sums = defaultdict[str, float](float)
        for counts in await asyncio.gather(*(part.counts(table) for part in self._all)):
            for field, amount in counts.items():
                sums[field] += amount
        return dict(sums)

    async def headcount(self, roster: str, within_seconds: float) -> int:
        counts = (part.headcount(roster, within_seconds) for part in self._all)
        return sum(await asyncio.gather(*counts))

    async def close(self) -> None:
        self._keeper.cancel()
        await asyncio.gather(*(part.finish() for part in self._all))
        await self._client.close()

    def _divide(self, batch: Batch) -> dict[LedgerScope, Batch]:
        shares = defaultdict[LedgerScope, Batch](Batch)
        # What is only added up may lie in any part, and so avoids those on a dead shard.
        spare = [part for part in self._parts if not part.backlog]
        usable = [random.choice(spare) if part.backlog else part for part in self._parts]
        for trace in batch.traces:
            run = next(self._dealt) // _TRACES_IN_A_RUN
            spaced = run % self._trace_parts * len(SCOPES) // self._trace_parts
            shares[usable[spaced]].traces.append(trace)
        for table, amounts in batch.counts.items():
            if table == TOTALS:
                for field, amount in amounts.items():
                    row = field.partition("|")[2]
                    shares[_one_of(usable, row)].counts[table][field] = amount
            elif table in batch.fade_above or _stays_whole(table):
                shares[self._single].counts[table] = amounts
                shares[self._single].fade_above = batch.fade_above
            else:
                shares[_one_of(usable, table)].counts[table] = amounts
        for roster, members in batch.seen.items():
            for member, present in members.items():
                shares[_one_of(self._parts, member)].seen[roster][member] = present
        return shares


def _stays_whole(table: str) -> bool:
    return table != TOTALS and lasting.lasts(table)


def _one_of(parts: Sequence[LedgerScope], name: str) -> LedgerScope:
    return parts[crc32(name.encode()) % len(parts)]
