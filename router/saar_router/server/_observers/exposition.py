"""The metrics that exist, and the workers' readings of them in Prometheus's text format."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import Literal, NamedTuple

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.registry import Collector

from saar_router.server._observers.worker_readings import Reading, Series

OVERHEAD_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)
REPLY_BOUNDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640)


class Family(NamedTuple):
    kind: Literal["counter", "gauge", "histogram"]
    labels: str
    help: str
    bounds: tuple[float, ...] = ()
    merge: Callable[[list[float]], float] = sum
    """How the workers' values become one."""


# Every label's values come from the configuration or from the router's own code, never a request.
FAMILIES = {
    "requests": Family("counter", "pool decision api status", "Routed requests."),
    "errors": Family("counter", "pool code status", "Routed requests that failed, mid-stream too."),
    "rejected_requests": Family("counter", "code", "Requests refused before they were routed."),
    "requests_without_session": Family("counter", "", "Routed requests with no session id."),
    "reasons": Family("counter", "pool decision reason", "Routed requests by x-saar-reason."),
    "switches": Family("counter", "decision from to", "Sessions that moved to another pool."),
    "locks_refused": Family("counter", "pool code", "Locked turns that failed rather than move."),
    "failed_attempts": Family("counter", "pool", "Calls that a pool did not accept."),
    "judge_failures": Family("counter", "pool decision", "Judge calls that gave no verdict."),
    "memory_errors": Family("counter", "", "Reads and writes of Redis that failed."),
    "database_errors": Family("counter", "", "Reads and writes of the database that failed."),
    "database_lost_entries": Family("counter", "record", "Entries that will never be written."),
    "database_backlog_rows": Family("gauge", "record", "Rows that wait for the database."),
    "reload_failures": Family("counter", "source", "Changes that could not be loaded in full."),
    "log_lines_dropped": Family(
        "counter", "log", "Lines that a log's reader or disk did not take."
    ),
    "tokens": Family("counter", "pool decision kind", "Tokens, as the pools report them."),
    "cost": Family("counter", "pool decision", "Spend at the pools' prices, judges included."),
    "baseline_cost": Family(
        "counter", "decision", "Spend had the strongest pool served all, with its cache counted."
    ),
    "assessed_turns": Family("counter", "decision", "Whole replies, without side requests."),
    "short_turns": Family(
        "counter", "decision", "Assessed turns with less quality than preferred."
    ),
    "overhead_seconds": Family(
        "histogram", "", "From a request's end to its call to a pool, less judges.", OVERHEAD_BOUNDS
    ),
    "time_to_first_token_seconds": Family(
        "histogram", "pool", "From a request's end to its stream's first event.", REPLY_BOUNDS
    ),
    "request_duration_seconds": Family(
        "histogram", "pool", "From a request's end to the end of its whole reply.", REPLY_BOUNDS
    ),
    "queue_outcomes": Family("counter", "pool outcome", "How turns left a pool's queue."),
    "queue_wait_seconds": Family("histogram", "pool", "How long held turns waited.", REPLY_BOUNDS),
    "pool_waiting_turns": Family("gauge", "pool", "Turns in a pool's queue now."),
    "pool_resident_sessions": Family(
        "gauge", "pool", "Sessions whose cache is kept, over all routers.", merge=max
    ),
    "pool_kv_demand_tokens": Family(
        "gauge", "pool", "What resident and waiting sessions need, over all routers.", merge=max
    ),
    "pool_kv_capacity_tokens": Family(
        "gauge", "pool", "The KV cache of the replicas that take turns.", merge=max
    ),
    "pool_wanted_replicas": Family(
        "gauge", "pool", "The replicas that live sessions need now, over all routers.", merge=max
    ),
    "pool_requests_in_flight": Family("gauge", "pool", "Calls that a pool is serving now."),
    "pool_healthy_replicas": Family("gauge", "pool", "Replicas that take turns.", merge=min),
    "pool_resting_replicas": Family(
        "gauge", "pool cause", "Replicas that are alive, and refuse calls for now.", merge=max
    ),
    "replica_healthy": Family("gauge", "pool replica", "1 if a replica takes turns.", merge=min),
    "reload_failing": Family(
        "gauge", "source", "1 while a source is not loaded in full.", merge=max
    ),
    "budget_amount": Family("gauge", "caller", "A caller's budget for one period.", merge=max),
    "budget_spent": Family(
        "gauge", "caller", "What is spent of it in this period, over all routers.", merge=max
    ),
    "budget_restores": Family("counter", "caller", "Times that Redis was found to lack spend."),
    "rate_limited": Family("counter", "caller limit", "Requests refused at a caller's limit."),
    "limits_degraded": Family(
        "gauge", "", "1 while Redis is out, and limits are enforced by shares.", merge=max
    ),
    "limits_share": Family("gauge", "", "The share of each limit that a worker allows.", merge=min),
    "workers": Family("gauge", "", "Live worker processes."),
}


def _by_series(tables: Iterable[dict[Series, float]]) -> dict[Series, list[float]]:
    values = defaultdict(list)
    for table in tables:
        for series, value in table.items():
            values[series].append(value)
    return values


class _Merged(Collector):
    def __init__(self, readings: list[Reading]) -> None:
        self._readings = readings
        self._metrics = {
            name: Metric(f"saar_{name}", family.help, family.kind)
            for name, family in FAMILIES.items()
        }

    def collect(self) -> Iterator[Metric]:
        tables = (table for each in self._readings for table in (each.counts, each.gauges))
        for series, values in sorted(_by_series(tables).items()):
            family = FAMILIES[series[0]]
            # Floats added in another order could give a sum a hair below the last scrape's.
            total = family.merge(sorted(values))
            self._add(series, "_total" if family.kind == "counter" else "", total)
        for series in sorted({series for each in self._readings for series in each.buckets}):
            rows = [each.buckets[series] for each in self._readings if series in each.buckets]
            *buckets, seconds = (sum(sorted(column)) for column in zip(*rows, strict=True))
            bounds = [*map(str, map(float, FAMILIES[series[0]].bounds)), "+Inf"]
            for bound, count in zip(bounds, accumulate(buckets), strict=True):
                self._add(series, "_bucket", count, le=bound)
            self._add(series, "_count", sum(buckets))
            self._add(series, "_sum", seconds)
        return iter(self._metrics.values())

    def _add(self, series: Series, suffix: str, value: float, **more: str) -> None:
        name, *values = series
        labels = dict(zip(FAMILIES[name].labels.split(), values, strict=True))
        self._metrics[name].add_sample(f"saar_{name}{suffix}", labels | more, value)


def expose(readings: list[Reading]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Merged(readings))
    return generate_latest(registry)
