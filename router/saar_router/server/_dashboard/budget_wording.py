"""Puts a spent budget into words."""

from collections.abc import Iterator

from saar_router.memory._ledger.trace import Trace


def budget_sentences(trace: Trace) -> Iterator[str]:
    if spent := trace.spent_budget:
        whose = f"{trace.user}'s" if spent.is_users else "The caller's"
        yield f"{whose} budget of {spent.amount:,.10g} is spent until {spent.resets_at[:10]}."
        if trace.locked and not trace.error and trace.pool not in spent.downgrade_to:
            yield "The turn goes on within the grace."
    if trace.budget_wait_ms:
        yield f"It waited {trace.budget_wait_ms / 1000:,.1f} s for its caller's other requests."
