"""Reads the ledger back: traces and statistics, for one caller or for all."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from saar_router.memory._ledger import tables
from saar_router.memory._ledger.contract import INDEX_LENGTH, Ledger
from saar_router.memory._ledger.recorder import Recorder

_WHOLE_NUMBERS = (
    *tables.SESSION_COUNTS,
    "errors",
    "switches",
    "locked_turns",
    "calls_without_session",
    "judge_calls",
    "assessed_turns",
    "short_turns",
)
_AMOUNTS = ("cost", "baseline_cost", "judge_cost")
BASELINE = "each decision's strongest pool on every turn, with its prefix cache counted"


class Total(NamedTuple):
    count_name: str
    pool: str
    decision: str
    caller: str
    amount: float


def _sums(totals: Iterable[Total]) -> defaultdict[str, float]:
    sums: defaultdict[str, float] = defaultdict(float)
    for total in totals:
        sums[total.count_name] += total.amount
    return sums


def shadow_summary(totals: Iterable[Total], policy: str) -> dict[str, Any]:
    """Sums over the turns that this shadow policy has followed."""
    sums = _sums(totals)
    return {
        "policy": policy,
        **{n: round(sums[tables.shadow_count(policy, n)]) for n in tables.SHADOW_WHOLE_NUMBERS},
        **{n: round(sums[tables.shadow_count(policy, n)], 12) for n in tables.SHADOW_AMOUNTS},
    }


def summary(totals: Iterable[Total]) -> dict[str, Any]:
    sums = _sums(totals)
    calls, assessed = sums["calls"] or 1, sums["assessed_turns"]
    return {
        **{name: round(sums[name]) for name in _WHOLE_NUMBERS},
        **{name: round(sums[name], 12) for name in _AMOUNTS},
        "short_share": round(sums["short_turns"] / assessed, 6) if assessed else None,
        "mean_latency_ms": round(sums["latency_ms"] / calls, 1),
        "mean_first_byte_ms": round(sums["first_byte_ms"] / calls, 1),
    }


def grouped(totals: Iterable[Total], by: str) -> dict[str, list[Total]]:
    groups = defaultdict(list)
    for total in totals:
        if name := getattr(total, by):
            groups[name].append(total)
    return dict(sorted(groups.items()))


def _summaries(totals: Iterable[Total], by: str) -> dict[str, dict[str, Any]]:
    return {name: summary(group) for name, group in grouped(totals, by).items()}


def _index_for(caller: str | None) -> str:
    return tables.ALL_TRACES if caller is None else tables.caller_index(caller)


class Reports:
    """A `caller` of None sees everything. Every method may raise MemoryUnavailable."""

    def __init__(self, ledger: Ledger, recorder: Recorder) -> None:
        self._ledger = ledger
        self._recorder = recorder

    async def trace(self, trace_id: str, caller: str | None) -> dict[str, Any] | None:
        await self._recorder.flush()
        data = await self._ledger.trace(trace_id)
        trace = msgspec.json.decode(data, type=dict[str, Any]) if data else None
        return trace if trace and caller in (None, trace["caller"]) else None

    async def traces(
        self,
        caller: str | None,
        session_id: str | None,
        *,
        after: str | None,
        limit: int,
        newest_first: bool,
    ) -> list[dict[str, Any]]:
        await self._recorder.flush()
        if session_id is None:
            indexes = [_index_for(caller)]
        else:
            owners = {total.caller for total in await self._session_totals(session_id, caller)}
            indexes = [tables.session_index(name, session_id) for name in owners | {caller or ""}]
        traces = [
            msgspec.json.decode(data, type=dict[str, Any])
            for index in indexes
            for data in await self._ledger.traces(
                index, after=after, limit=limit, newest_first=newest_first
            )
        ]
        return sorted(traces, key=lambda trace: trace["id"], reverse=newest_first)[:limit]

    async def end_of_session(
        self, caller: str | None, session_id: str, most: int
    ) -> list[dict[str, Any]]:
        """Its latest traces, oldest first. They are read in pages, between other requests."""
        found: list[dict[str, Any]] = []
        while limit := min(INDEX_LENGTH, most - len(found)):
            after = found[-1]["id"] if found else None
            page = await self.traces(
                caller, session_id, after=after, limit=limit, newest_first=True
            )
            found += page
            if len(page) < limit:
                break
            await asyncio.sleep(0)
        return found[::-1]

    async def latest_encoded(self, caller: str | None) -> list[bytes]:
        """The latest traces, newest first, for a reader that needs few fields of each."""
        await self._recorder.flush()
        return await self._ledger.traces(
            _index_for(caller), after=None, limit=INDEX_LENGTH, newest_first=True
        )

    async def _session_totals(self, session_id: str, caller: str | None) -> list[Total]:
        counts = await self._ledger.counts(tables.session_table(session_id))
        totals = [
            Total(name, pool, "", owner, amount)
            for field, amount in counts.items()
            for name, pool, owner in [field.split("|", 2)]
        ]
        return [total for total in totals if caller in (None, total.caller)]

    async def requests_of_session(self, session_id: str, caller: str | None) -> int:
        """Served or failed. The count lasts as long as the session's newest trace."""
        sums = _sums(await self._session_totals(session_id, caller))
        return round(sums["calls"] + sums["errors"])

    async def session_stats(self, session_id: str, caller: str | None) -> dict[str, Any] | None:
        await self._recorder.flush()
        totals = await self._session_totals(session_id, caller)
        if not totals:
            return None
        overall = summary(totals)
        return {
            "session_id": session_id,
            **{f"total_{name}": overall[name] for name in tables.SESSION_COUNTS},
            "models": {
                pool: {name: counts[name] for name in tables.SESSION_COUNTS}
                for pool, counts in _summaries(totals, "pool").items()
                if any(counts[name] for name in tables.SESSION_COUNTS)
            },
        }

    async def totals(self, caller: str | None) -> list[Total]:
        await self._recorder.flush()
        totals = [
            Total(name, pool, decision, owner, amount)
            for field, amount in (await self._ledger.counts(tables.TOTALS)).items()
            for name, pool, decision, owner in [field.split("|", 3)]
        ]
        return [total for total in totals if caller in (None, total.caller)]

    async def stats(self, caller: str | None, shadows: Mapping[str, str]) -> dict[str, Any]:
        """`shadows` has the shadow policy of each decision that has one."""
        totals = await self.totals(caller)
        return {
            "total": summary(totals),
            "pools": _summaries(totals, "pool"),
            "decisions": {
                name: summary(group)
                | {"pools": _summaries(group, "pool")}
                | ({"shadow": shadow_summary(group, shadows[name])} if name in shadows else {})
                for name, group in grouped(totals, "decision").items()
            },
            "callers": _summaries(totals, "caller"),
            "without": {
                by: summary(total for total in totals if not getattr(total, by))
                for by in ("pool", "decision", "caller")
            },
            "baseline": BASELINE,
        }
