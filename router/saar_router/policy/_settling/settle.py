"""What follows `decide`: `accept` once a pool takes the turn, and `settle` at its end.

The server and the evaluations both go through these.
"""

import dataclasses

import msgspec
from msgspec.structs import replace

from saar_router.policy._lookahead.learning import lessons, with_trail
from saar_router.policy._selection.selectors import for_demand, turn_demand
from saar_router.policy._session.remembering import remember_reply, short_of
from saar_router.policy._session.shadow import ShadowTurn, price_shadow
from saar_router.policy._settling.costs import baseline_cost, baseline_of, charged_cache
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy.outcome import Choice, Reason
from saar_router.policy.situation import Situation
from saar_router.policy.state import Session
from saar_router.resources.decision import SelectorType


class Settlement(msgspec.Struct, kw_only=True):
    session: Session | None
    lessons: dict[str, dict[str, float]]
    """What Lookahead adds to its counts, by decision and field."""
    cached_tokens: int | None
    cost: float
    baseline_pool: str
    baseline_cost: float
    shadow: ShadowTurn | None
    fell_short: bool
    """It got less quality than it preferred. A tool loop prefers what its opening turn did."""


def accept(situation: Situation, choice: Choice) -> Choice:
    """The choice to settle with. It adds what needs the request's text, but must not delay it."""
    route, session = choice.route, choice.session
    is_unasked = choice.reason is Reason.STICKY and not choice.preferred
    if is_unasked and session and route and route.selector.type is SelectorType.HYBRID:
        demand = turn_demand(situation, route)
        wanted = short_of(for_demand(route.refs, demand), choice.pool)
        choice = dataclasses.replace(choice, session=replace(session, short_of=wanted))
    return with_trail(situation, choice)


def settle(situation: Situation, choice: Choice, reply: ReplyFacts) -> Settlement:
    prompt, output, written = reply.prompt_tokens, reply.output_tokens, reply.written_tokens
    cached = charged_cache(situation, choice, reply)
    baseline = baseline_of(choice, situation.turn.caller)
    learnt, shadow = {}, None
    if reply.finished and choice.session and choice.session.trail:
        reported = reply.cached_tokens
        learnt = lessons(
            situation, choice, prompt_tokens=prompt, cached_tokens=reported, output_tokens=output
        )
        shadow = price_shadow(
            situation,
            choice,
            prompt_tokens=prompt,
            cached_tokens=cached,
            written_tokens=written,
            output_tokens=output,
        )
    return Settlement(
        session=session_after(situation.recall.session, choice, reply),
        lessons=learnt,
        cached_tokens=cached,
        cost=choice.pool.spec.price.cost(prompt, cached or 0, output, written),
        baseline_pool=baseline.name,
        baseline_cost=baseline_cost(situation, choice, baseline, reply, cached or 0),
        shadow=shadow,
        fell_short=_fell_short(situation, choice),
    )


def session_after(before: Session | None, choice: Choice, reply: ReplyFacts) -> Session | None:
    """Also for a reply that still runs: a client may act on a tool call before the stream ends."""
    session = choice.session
    if session is None or choice.beside_session:
        return session
    if not (reply.called_tool or reply.finished):
        # The turn will be resent, and Escalation's judge asked about it again.
        streak = min(session.streak, before.streak if before else 0)
        return replace(session, last_used=reply.now, streak=streak)
    session = remember_reply(
        before,
        session,
        now=reply.now,
        replay_id=reply.replay_id,
        called_tool=reply.called_tool,
        prompt_tokens=reply.prompt_tokens,
        cached_tokens=reply.cached_tokens,
    )
    if reply.finished and not session.unfinished:
        return session
    # After a stream breaks behind a call, some clients answer the call and others resend.
    turns = session.turns - (session.unfinished == reply.place)
    return replace(session, turns=turns, unfinished="" if reply.finished else reply.place)


def _fell_short(situation: Situation, choice: Choice) -> bool:
    if choice.beside_session or choice.session is None:
        return False
    wanted = situation.table.pools.get(choice.session.short_of)
    return wanted is not None and wanted.spec.quality > choice.pool.spec.quality
