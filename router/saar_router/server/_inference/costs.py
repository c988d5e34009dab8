"""What a turn cost, and what its baseline and its shadow would have."""

from saar_router.memory._ledger.trace import Trace
from saar_router.policy._session.shadow import price_shadow
from saar_router.policy.outcome import Choice
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool
from saar_router.protocols.usage import Usage


def cost_of(pool: Pool, usage: Usage) -> float:
    return pool.spec.price.cost(
        usage.prompt_tokens,
        usage.cached_tokens or 0,
        usage.completion_tokens,
        usage.cache_creation_tokens,
    )


def note_usage(trace: Trace, situation: Situation, choice: Choice, usage: Usage) -> None:
    trace.prompt_tokens, trace.completion_tokens = usage.prompt_tokens, usage.completion_tokens
    trace.cached_tokens = usage.cached_tokens
    trace.cache_creation_tokens = usage.cache_creation_tokens
    trace.cost += cost_of(choice.pool, usage)
    if trace.error is None:
        trace.shadow = price_shadow(
            situation,
            choice,
            prompt_tokens=usage.prompt_tokens,
            cached_tokens=usage.cached_tokens,
            written_tokens=usage.cache_creation_tokens,
            output_tokens=usage.completion_tokens,
        )

    baseline = choice.route.strongest_pool if choice.route else None
    if baseline is None or baseline.spec.quality <= choice.pool.spec.quality:
        baseline = choice.pool
    trace.baseline_pool = baseline.name
    if choice.route:
        usage = _without_switches(trace, situation, baseline, usage)
    trace.baseline_cost = cost_of(baseline, usage)


def _without_switches(trace: Trace, situation: Situation, baseline: Pool, usage: Usage) -> Usage:
    """The baseline's cache holds the last prompt, unless it went cold or the baseline changed."""
    session = situation.recall.session
    is_measured = trace.pool == baseline.name == trace.previous_pool
    is_cold = (trace.idle_seconds or 0) > (trace.idle_timeout_seconds or 0)
    if session is None or is_measured or is_cold:
        return usage
    if session.decision != trace.decision:
        before = situation.table.routes.get(session.decision)
        if not (before and before.strongest_pool is baseline) and trace.pool == baseline.name:
            return usage
    cached = max(usage.cached_tokens or 0, min(session.context_tokens, usage.prompt_tokens))
    written = min(usage.cache_creation_tokens, usage.prompt_tokens - cached)
    return Usage(usage.prompt_tokens, usage.completion_tokens, cached, written)
