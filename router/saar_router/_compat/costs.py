"""Pricing a turn, which is now part of `settle`."""

from saar_router.memory._ledger.trace import Trace
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy._settling.settle import settle
from saar_router.policy.outcome import Choice
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool
from saar_router.protocols.usage import Usage
from saar_router.server._inference.tracing import note_settlement


def cost_of(pool: Pool, usage: Usage) -> float:
    cached, written = usage.cached_tokens or 0, usage.cache_creation_tokens
    return pool.spec.price.cost(usage.prompt_tokens, cached, usage.completion_tokens, written)


def note_usage(trace: Trace, situation: Situation, choice: Choice, usage: Usage) -> None:
    reply = ReplyFacts(
        now=situation.recall.now,
        prompt_tokens=usage.prompt_tokens,
        cached_tokens=usage.cached_tokens,
        written_tokens=usage.cache_creation_tokens,
        output_tokens=usage.completion_tokens,
        called_tool=trace.called_tool,
    )
    note_settlement(trace, choice, reply, settle(situation, choice, reply))
