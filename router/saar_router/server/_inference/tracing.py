"""Fills in a turn's trace, and gives the response headers that summarise it."""

import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime

from saar_router._random_hex import random_hex
from saar_router.memory._ledger.trace import Candidate, LeftOut, Trace
from saar_router.policy._session.fallback import is_displaced
from saar_router.policy._session.free_turn import phase_of
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy._settling.settle import Settlement
from saar_router.policy.outcome import Choice, Refusal
from saar_router.policy.situation import Situation
from saar_router.policy.turn import Turn
from saar_router.protocols.identity import FAMILY_LENGTH, Identity
from saar_router.protocols.requests import Request
from saar_router.server._observers.logs import name_turn_in_logs

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


def replay_id(turn: Turn) -> str:
    """It ends in its session's name, so that a rating finds the session with no index of turns."""
    unique = random_hex(8 if turn.family else 8 + FAMILY_LENGTH)
    return f"{time.time_ns() // 1000:013x}{unique}{turn.family}"


def new_trace(
    request: Request, identity: Identity, turn: Turn, headers: Mapping[str, str]
) -> Trace:
    trace = Trace(
        id=replay_id(turn),
        time=datetime.now(UTC).isoformat(timespec="milliseconds"),
        caller=turn.caller,
        user=turn.user,
        session_id=identity.session_id,
        agent_id=identity.agent_id,
        api=request.api,
        requested_model=request.model,
        stream=request.stream,
        side_request=turn.side_request,
        has_tool_results=turn.has_tool_results,
        context_tokens=turn.context_tokens,
        demand_stated=turn.stated_demand is not None,
    )
    if (parent := headers.get("traceparent")) and (valid := _TRACEPARENT.match(parent)):
        trace.traceparent = valid[0]
    name_turn_in_logs(trace)
    return trace


def note_outcome(trace: Trace, situation: Situation, outcome: Choice | Refusal) -> None:
    """A refusal after failed attempts leaves the last choice in the trace."""
    if isinstance(outcome, Refusal) and trace.failed_attempts:
        return
    session, route = situation.recall.session, outcome.route
    trace.memory_degraded, trace.spent_budget = situation.recall.degraded, situation.spent
    trace.pool = outcome.pool.name if outcome.pool else ""
    if session:
        trace.previous_pool, trace.turn = session.pool, session.turns
    if route:
        trace.decision, trace.selector = route.name, route.selector.type
        trace.policy = route.rules.policy
        trace.idle_timeout_seconds = route.rules.idle_timeout_seconds
    if isinstance(outcome, Refusal):
        trace.phase, trace.reason = phase_of(situation.turn), outcome.lock or outcome.cause
        trace.locked = outcome.lock is not None
        return
    trace.replica = outcome.replica.id
    trace.phase, trace.reason = outcome.phase, outcome.reason
    trace.locked, trace.switched = outcome.locked, outcome.switched
    trace.confidence = outcome.confidence
    trace.demand = situation.turn.stated_demand if outcome.demand is None else outcome.demand
    trace.preferred = outcome.preferred.name if outcome.preferred else None
    trace.candidates = [Candidate(r.name, r.quality, r.min_demand) for r in outcome.candidates]
    trace.left_out = [LeftOut(*each) for each in outcome.left_out]
    chosen = outcome.session
    trace.home = chosen.home if chosen and is_displaced(chosen) else None
    trace.switch_price = outcome.price
    trace.idle_seconds = outcome.idle_seconds
    trace.escalation_streak = outcome.streak
    trace.lookahead, trace.draw = outcome.plan, outcome.draw


def note_settlement(
    trace: Trace, choice: Choice, reply: ReplyFacts, settlement: Settlement
) -> None:
    if choice.demand is not None:
        trace.demand = choice.demand
    trace.called_tool, trace.fell_short = reply.called_tool, settlement.fell_short
    trace.prompt_tokens, trace.completion_tokens = reply.prompt_tokens, reply.output_tokens
    trace.cached_tokens = settlement.cached_tokens
    trace.cache_creation_tokens, trace.usage_estimated = reply.written_tokens, reply.estimated
    trace.cost += settlement.cost
    trace.baseline_pool, trace.baseline_cost = settlement.baseline_pool, settlement.baseline_cost
    if trace.error is None:
        trace.shadow = settlement.shadow


def routing_headers(trace: Trace) -> list[tuple[bytes, bytes]]:
    headers = [
        (b"x-vsr-replay-id", trace.id.encode()),
        (b"x-vsr-session-phase", trace.phase.encode()),
        (b"x-vsr-selected-confidence", b"%.4g" % trace.confidence),
        (b"x-vsr-context-token-count", b"%d" % trace.context_tokens),
        (b"x-saar-reason", trace.reason.encode()),
    ]
    if pool := trace.pool.encode():
        headers += [(b"x-vsr-selected-model", pool), (b"x-model-router-selected-model", pool)]
    if trace.decision:
        headers.append((b"x-vsr-selected-decision", trace.decision.encode()))
    if trace.lookahead:
        headers.append(
            (b"x-saar-lookahead", b"learning" if trace.lookahead.learning else b"planned")
        )
    return headers
