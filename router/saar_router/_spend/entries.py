"""What one turn adds to the record."""

from collections.abc import Iterator

from saar_router._spend.contract import Amounts, Key
from saar_router.memory._ledger.trace import Trace
from saar_router.resources._money import billionths


def entries_of(trace: Trace) -> Iterator[tuple[Key, Amounts]]:
    """One for each call that used a pool. Their costs add up to the trace's, rounded once."""
    key = Key(trace.time[:10], trace.caller, trace.user, trace.pool, trace.decision)
    judging, judged = 0.0, 0
    for call in trace.judge_calls:
        if call.prompt_tokens or call.completion_tokens or call.cost:
            judging += call.cost
            cost = billionths(judging) - judged
            judged += cost
            amounts = Amounts(1, cost, call.prompt_tokens, 0, 0, call.completion_tokens)
            yield key._replace(pool=call.pool), _marked(amounts, call.usage_estimated)
    cost = billionths(trace.cost) - judged
    if trace.error is None or cost or trace.prompt_tokens or trace.completion_tokens:
        cached, written = trace.cached_tokens or 0, trace.cache_creation_tokens
        amounts = Amounts(1, cost, trace.prompt_tokens, cached, written, trace.completion_tokens)
        yield key, _marked(amounts, trace.usage_estimated)


def _marked(amounts: Amounts, estimated: bool) -> Amounts:
    if not estimated:
        return amounts
    return amounts._replace(estimated_calls=amounts.calls, estimated_cost=amounts.cost)
