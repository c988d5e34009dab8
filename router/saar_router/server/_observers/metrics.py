"""Takes one worker's measurements.

They are plain numbers in dicts, and not the Prometheus client's own counters in its multiprocess
mode, since that pays: see "Written by hand" in docs/measurements/performance.md.
"""

import asyncio
import logging
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from saar_router.memory._ledger.tables import is_assessed
from saar_router.memory._ledger.trace import Trace
from saar_router.server._observers.exposition import FAMILIES, expose
from saar_router.server._observers.line_writer import dropped_lines
from saar_router.server._observers.worker_readings import (
    PUBLISH_SECONDS,
    Reading,
    Series,
    WorkerReadings,
)
from saar_router.upstream._calls.pool_queue import PoolQueue
from saar_router.upstream._fleet.fleet import Fleet

# These would have ended a turn without a lock as well.
_NOT_THE_LOCK = (
    "pool_error",
    "stale_reasoning",
    "missing_reasoning",
    "client_closed",
    "shutting_down",
    "insufficient_quota",
)
# A counter that is born at 1 shows no increase, so those with alerts begin at 0.
_BORN_AT_ZERO: list[Series] = [
    ("memory_errors",),
    ("requests_without_session",),
    ("rejected_requests", "too_many_in_flight"),
    ("locks_refused", "", "memory_unavailable"),
]

log = logging.getLogger(__name__)


class Metrics:
    def __init__(self, fleet: Fleet, readings_folder: str | None) -> None:
        self.queues: Mapping[str, PoolQueue] = {}
        self.sources: list[Callable[[], Mapping[Series, float]]] = []
        """Parts that keep counters and gauges of their own, and give their present values."""
        self._fleet = fleet
        self._others = WorkerReadings(Path(readings_folder)) if readings_folder else None
        self._counts: defaultdict[Series, float] = defaultdict(float)
        self._buckets: dict[Series, list[float]] = {}
        """The count in each bucket, then the sum."""
        self._reloads_failing: dict[Series, float] = {}

    def observe(self, trace: Trace) -> None:
        counts, pool, decision = self._counts, trace.pool, trace.decision
        status, accepted = str(trace.status), trace.first_byte_ms is not None
        counts["requests", pool, decision, trace.api, status] += 1
        counts["reasons", pool, decision, trace.reason] += 1
        if trace.lacks_session:
            counts["requests_without_session",] += 1
        if trace.switched:
            counts["switches", decision, trace.previous_pool or "", pool] += 1
        for attempt in trace.failed_attempts:
            counts["failed_attempts", attempt.pool] += 1
        for stop in trace.queue:
            counts["queue_outcomes", stop.pool, stop.outcome] += 1
            if stop.held_for:
                self._time(("queue_wait_seconds", stop.pool), stop.waited_ms)
        if overhead := trace.overhead_ms:
            for call in trace.judge_calls:
                overhead = max(0, overhead - call.latency_ms)
            self._time(("overhead_seconds",), overhead)
        if trace.error:
            counts["errors", pool, trace.error, status] += 1
            if trace.locked and not accepted and trace.error not in _NOT_THE_LOCK:
                counts["locks_refused", pool, trace.error] += 1
        else:
            self._time(("request_duration_seconds", pool), trace.latency_ms)
        if trace.stream and trace.first_byte_ms is not None:
            self._time(("time_to_first_token_seconds", pool), trace.first_byte_ms)
        self._count_usage(trace)

    def _count_usage(self, trace: Trace) -> None:
        counts, pool, decision, cost = self._counts, trace.pool, trace.decision, trace.cost
        for call in trace.judge_calls:
            cost -= call.cost
            counts["judge_failures", call.pool, decision] += call.verdict is None
            counts["cost", call.pool, decision] += call.cost
            counts["tokens", call.pool, decision, "prompt"] += call.prompt_tokens
            counts["tokens", call.pool, decision, "completion"] += call.completion_tokens
        if trace.first_byte_ms is not None or trace.usage_estimated:
            counts["cost", pool, decision] += max(0, cost)
            counts["baseline_cost", decision] += trace.baseline_cost
            if is_assessed(trace):
                counts["assessed_turns", decision] += 1
                counts["short_turns", decision] += trace.fell_short
            counts["tokens", pool, decision, "prompt"] += trace.prompt_tokens
            counts["tokens", pool, decision, "cached"] += trace.cached_tokens or 0
            counts["tokens", pool, decision, "cache_creation"] += trace.cache_creation_tokens
            counts["tokens", pool, decision, "completion"] += trace.completion_tokens

    def _time(self, series: Series, milliseconds: float) -> None:
        bounds, seconds = FAMILIES[series[0]].bounds, milliseconds / 1000
        row = self._buckets.get(series)
        if row is None:
            row = self._buckets[series] = [0.0] * (len(bounds) + 2)
        row[bisect_left(bounds, seconds)] += 1
        row[-1] += seconds

    def rejected(self, code: str) -> None:
        self._counts["rejected_requests", code] += 1

    def memory_error(self) -> None:
        self._counts["memory_errors",] += 1

    def failing_reloads(self) -> list[str]:
        return [series[1] for series, is_failing in self._reloads_failing.items() if is_failing]

    def reloaded(self, source: str, failed: bool) -> None:
        self._counts["reload_failures", source] += failed
        self._reloads_failing["reload_failing", source] = int(failed)

    def _reading(self) -> Reading:
        gauges: dict[Series, float] = {("workers",): 1, **self._reloads_failing}
        for name, lines in dropped_lines.items():
            self._counts["log_lines_dropped", name] = lines
        for source in self.sources:
            for series, value in source().items():
                (gauges if FAMILIES[series[0]].kind == "gauge" else self._counts)[series] = value
        zeros = list(_BORN_AT_ZERO)
        for name, pool in self._fleet.pools.items():
            zeros += [("locks_refused", name, "owner_unavailable"), ("failed_attempts", name)]
            if not pool.spec.adapter:
                gauges["pool_requests_in_flight", name] = sum(r.load for r in pool.replicas)
            gauges["pool_healthy_replicas", name] = sum(r.healthy for r in pool.replicas)
            for replica in pool.replicas:
                # /metrics takes no key, and a gateway's path can name an account.
                series = "replica_healthy", name, urlsplit(replica.url).netloc
                gauges[series] = min(gauges.get(series, 1), int(replica.healthy))
            for cause, count in Counter(r.pause_cause for r in pool.replicas).items():
                if cause:
                    gauges["pool_resting_replicas", name, cause] = count
        for name, queue in self.queues.items():
            if self._fleet.pools[name].spec.adapter:
                continue  # A sum over pools must count its base's queue once.
            figures = queue.figures()
            gauges["pool_waiting_turns", name] = len(queue.admission.line)
            if figures.capacity_tokens:
                gauges["pool_resident_sessions", name] = figures.residents
                gauges["pool_kv_demand_tokens", name] = figures.demand_tokens
                gauges["pool_kv_capacity_tokens", name] = figures.capacity_tokens
        return Reading(dict.fromkeys(zeros, 0.0) | self._counts, self._buckets, gauges)

    def exposition(self) -> bytes:
        own = self._reading()
        return expose(self._others.exchange(own) if self._others else [own])

    async def share_with_other_workers(self) -> None:
        while self._others:
            try:
                self._others.publish(self._reading())
            except OSError as error:
                log.warning("The metrics lack this worker's latest figures: %s", error)
            await asyncio.sleep(PUBLISH_SECONDS)
