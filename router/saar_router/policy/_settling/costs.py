"""What a turn cost, and what its baseline would have."""

from saar_router.policy._lookahead.lookahead import has_cooled
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy.outcome import Choice
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool


def charged_cache(situation: Situation, choice: Choice, reply: ReplyFacts) -> int | None:
    """The tokens to price as cached. Without a report, a warm session hits as it did last time."""
    before, session = situation.recall.session, choice.session
    if reply.cached_tokens is not None or not reply.estimated:
        return reply.cached_tokens
    if before is None or session is None or session.cached_share is None:
        return None
    if choice.route and has_cooled(situation, choice.route, before):
        return None
    return min(before.context_tokens, round(session.cached_share * reply.prompt_tokens))


def baseline_of(choice: Choice, caller: str) -> Pool:
    strongest = choice.route.strongest_for(caller) if choice.route else None
    if strongest and strongest.spec.quality > choice.pool.spec.quality:
        return strongest
    return choice.pool


def baseline_cost(
    situation: Situation, choice: Choice, baseline: Pool, reply: ReplyFacts, cached: int
) -> float:
    prompt, written = reply.prompt_tokens, reply.written_tokens
    if kept := _kept_by_baseline(situation, choice, baseline):
        cached = max(cached, min(kept, prompt))
        written = min(written, prompt - cached)
    return baseline.spec.price.cost(prompt, cached, reply.output_tokens, written)


def _kept_by_baseline(situation: Situation, choice: Choice, baseline: Pool) -> int:
    """The baseline's cache holds the last prompt, unless it went cold or the baseline changed."""
    session, route = situation.recall.session, choice.route
    if session is None or route is None or has_cooled(situation, route, session):
        return 0
    if choice.pool.name == baseline.name:
        before = situation.table.routes.get(session.decision)
        was_baseline = before and before.strongest_for(situation.turn.caller) is baseline
        # Where the baseline served the last turn too, its own report is the measure.
        if session.pool == baseline.name or not was_baseline:
            return 0
    return session.context_tokens
