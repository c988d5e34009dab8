"""How traces are filed and counted in the ledger. The names here are part of the stored format."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from saar_router.memory._ledger.trace import Trace
from saar_router.protocols.digest import digest

ALL_TRACES = "all"
TOTALS = "totals"
"""Fields are `count|pool|decision|caller`. Only a caller's name can hold a bar, so it is last."""

SESSION_COUNTS = (
    "calls",
    "prompt_tokens",
    "cached_tokens",
    "cache_creation_tokens",
    "completion_tokens",
)


SHADOW_WHOLE_NUMBERS = ("turns", "different_turns", "switches", "served_switches")
SHADOW_AMOUNTS = ("cost", "served_cost", "shortfall", "served_shortfall")


def shadow_count(policy: str, name: str) -> str:
    """Each shadow policy is counted apart, so that trying another starts afresh."""
    return f"shadow.{policy}.{name}"


@lru_cache(maxsize=4096)
def caller_index(caller: str) -> str:
    return f"caller:{digest(caller)}"


def session_index(caller: str, session_id: str) -> str:
    return f"session:{digest(caller, session_id)}"


def session_table(session_id: str) -> str:
    """Fields are `count|pool|caller`."""
    return f"session:{digest(session_id)}"


def indexes_of(trace: Trace) -> tuple[str, ...]:
    by_caller = (caller_index(trace.caller),) if trace.caller else ()
    by_session = (session_index(trace.caller, trace.session_id),) if trace.session_id else ()
    return (ALL_TRACES, *by_caller, *by_session)


def added(
    table: dict[str, float], amounts: Mapping[str, float], fade_above: float | None
) -> dict[str, float]:
    """Takes `table` over. See `Batch.fade_above`."""
    for field, amount in amounts.items():
        table[field] = table.get(field, 0.0) + amount
    while fade_above is not None and sum(table.values()) > fade_above:
        table = {field: count / 2 for field, count in table.items() if count >= 0.02}
    return table


def is_assessed(trace: Trace) -> bool:
    """Whether the turn had a preference to fall short of.

    The share is of these and not of all calls, which include those from before it was counted.
    """
    return trace.error is None and bool(trace.decision) and not trace.side_request


def counts_of(trace: Trace) -> Iterator[tuple[str, dict[str, float]]]:
    """What a turn adds to the counts of each pool that it called."""
    judging = 0.0
    for call in trace.judge_calls:
        judging += call.cost
        yield (
            call.pool,
            {
                "judge_calls": 1,
                "judge_cost": call.cost,
                "cost": call.cost,
                "prompt_tokens": call.prompt_tokens,
                "completion_tokens": call.completion_tokens,
            },
        )
    if shadow := trace.shadow:
        comparison = {
            "turns": 1,
            "different_turns": shadow.pool != trace.pool,
            "switches": shadow.switched,
            "served_switches": trace.switched,
            "cost": shadow.cost,
            "served_cost": trace.cost - judging,
            "shortfall": shadow.shortfall,
            "served_shortfall": shadow.served_shortfall,
        }
        yield trace.pool, {shadow_count(shadow.policy, n): x for n, x in comparison.items()}
    # A client resends what failed, so only a whole reply counts as a call.
    whole, assessed = trace.error is None, is_assessed(trace)
    yield (
        trace.pool,
        {
            "calls": whole,
            "errors": not whole,
            "switches": trace.switched,
            "locked_turns": whole and trace.locked,
            "calls_without_session": whole and not trace.session_id,
            "prompt_tokens": trace.prompt_tokens,
            "cached_tokens": trace.cached_tokens or 0,
            "cache_creation_tokens": trace.cache_creation_tokens,
            "completion_tokens": trace.completion_tokens,
            "cost": trace.cost - judging,
            "baseline_cost": trace.baseline_cost,
            "assessed_turns": assessed,
            "short_turns": assessed and trace.fell_short,
            "latency_ms": whole * trace.latency_ms,
            "first_byte_ms": whole * (trace.first_byte_ms or 0),
        },
    )
