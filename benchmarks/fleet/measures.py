"""A run's figures. Times are simulated seconds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from benchmarks.fleet.engine import Request
from benchmarks.fleet.workload import Turn
from benchmarks.performance.figures import percentile


@dataclass
class Call:
    """A turn as its user saw it, from the first attempt on."""

    user: int
    turn: Turn
    sent_at: float
    first_token_at: float | None = None
    finished_at: float | None = None
    request: Request | None = None
    """The last attempt that reached a replica."""
    errors: list[str] = field(default_factory=list)


def summarise(calls: Sequence[Call], users: int, start: float, end: float) -> dict[str, float]:
    """Over the turns that finished from `start` to `end`. Errors count from the very beginning."""
    done = [call for call in calls if call.finished_at and start <= call.finished_at <= end]
    if not done:
        errors = Counter(error for call in calls for error in call.errors)
        raise RuntimeError(f"No turn finished. Errors: {errors.most_common(3)}")
    latencies = [call.finished_at - call.sent_at for call in done]
    # A turn that is still waiting counts, or starving a session would look good.
    waits = [
        min(call.first_token_at or end, end) - call.sent_at
        for call in calls
        if (call.first_token_at or end) >= start
    ]
    turns = Counter(call.user for call in done)
    least_served = sorted(turns[user] for user in range(users))[: max(users // 10, 1)]
    requests = [call.request for call in done]
    lags = [call.finished_at - call.request.finished_at for call in done]
    return {
        "turns_per_second": len(done) / (end - start),
        "hit_share": sum(r.cached_tokens for r in requests)
        / sum(r.prompt_tokens for r in requests),
        "mean_latency": fmean(latencies),
        "p95_latency": percentile(latencies, 95),
        "longest_wait": max(waits, default=0),
        "least_served_tenth": fmean(least_served) * 3600 / (end - start),
        "errors": sum(len(call.errors) for call in calls),
        "mean_lag": fmean(lags),
        "longest_lag": max(lags),
    }
