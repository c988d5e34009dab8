"""Puts a trace into words, for the dashboard and `saar explain` alike."""

from collections.abc import Iterator
from decimal import Decimal

from saar_router.memory._ledger.trace import Trace
from saar_router.policy._lookahead.plan import Plan
from saar_router.policy._session.price import MANY_SWITCHES, SwitchPrice
from saar_router.policy.outcome import Cause, Reason
from saar_router.resources.decision import SelectorType
from saar_router.server._dashboard.budget_wording import budget_sentences
from saar_router.server._dashboard.draw_wording import draw_lines, draw_sentence
from saar_router.server._dashboard.fault_wording import attempt_line, failure_lines
from saar_router.server._dashboard.queue_wording import stop_line, wait_sentence

# The reasons that are missing here are told by their numbers.
_RULES: dict[str, str] = {
    Reason.PROVIDER_STATE_LOCK: "The request refers to state that only {pool} holds.",
    Reason.TOOL_LOOP_LOCK: "It answers a tool call that {pool} made.",
    Reason.OWNER_ASSUMED: "It continues a tool call or state with no record; {pool} is a guess.",
    Reason.OWNER_UNKNOWN: "Its tool call has no record and no session, so it is routed as new.",
    Reason.OWNER_GONE: "The pool that made the tool call was deleted.",
    Reason.OWNER_REROUTED: "The pool that made the tool call is down, and the decision reroutes.",
    Reason.NEW_SESSION: "{opening}",
    Reason.DECISION_DRIFT: "Another decision, {decision}, matched: a switch is free.",
    Reason.IDLE_RESET: "Idle for {idle:,.1f} s, over the {timeout:,g} s limit: a switch is free.",
    Reason.CURRENT_UNAVAILABLE: "The session had to leave {previous}.",
    Reason.FALLBACK_RETURN: "The session had left {pool} only as a fallback, and it serves again.",
    Reason.FALLBACK_HOLD: "{home} has failed repeatedly, so the session waits until it is steady.",
    Reason.PER_REQUEST: "PerRequest chooses anew on every turn.",
    Reason.USER_TURN: "UserTurn chooses anew when the user writes.",
    Reason.SAME_USER_TURN: "UserTurn stays on {pool} until the user writes again.",
    Reason.STICKY: "Sticky keeps the session on {pool}, its first choice.",
    Reason.DRAWN: "The session goes to its drawn pool at any price.",
    Reason.NOT_LATCHED: "latchOnly does not list {previous}: a switch is free.",
    Reason.ESCALATED: "The session is in trouble, so it moves up at any price.",
    Reason.ESCALATED_MID_LOOP: "The session is in trouble, so it moves up inside its tool loop.",
    Reason.SIDE_REQUEST: "A side request ({side}), which does not move the session.",
    Reason.DIRECT: "The client asked for {pool} by name.",
    Reason.BUDGET_DOWNGRADE: "The turn moves down to {pool}.",
    Reason.BUDGET_REROUTED: "So is the grace, and the tool loop moves down to {pool}.",
}
_OBSTACLES = {
    Cause.FORBIDDEN: "does not admit this caller",
    Cause.NO_TOOLS: "takes no tools",
    Cause.NO_IMAGES: "takes no images",
    Cause.NO_STORE: "cannot read this provider state",
    Cause.UNTRANSLATABLE: "speaks an API that cannot carry this request",
    Cause.TOO_LONG: "has too small a context window",
    Cause.UNAVAILABLE: "is unavailable",
    "cordoned": "is cordoned",
    "full": "is full",
}
_MARKS = {
    "reset": (Reason.DECISION_DRIFT, Reason.IDLE_RESET),
    "guess": (Reason.OWNER_ASSUMED, Reason.OWNER_UNKNOWN),
}


def amount(cost: float) -> str:
    """Four digits and no exponent: a turn on a small model costs millionths."""
    return f"{Decimal(f'{cost:.4g}'):f}"


def marks(trace: Trace) -> list[str]:
    holds = {
        "lock": trace.locked,
        **{mark: trace.reason in reasons for mark, reasons in _MARKS.items()},
        "switch": trace.switched,
        "side": trace.side_request,
        "retried": trace.failed_attempts and not trace.error,
        "failed": trace.error,
    }
    return [mark for mark, held in holds.items() if held]


def why(trace: Trace) -> str:
    """A few short sentences: the rule, what the selector wanted, and how that was weighed."""
    return " ".join(filter(None, _sentences(trace)))


def _sentences(trace: Trace) -> Iterator[str]:
    yield from budget_sentences(trace)
    if trace.locked and not trace.pool:
        yield "It is locked, but its owner could not be found."
    else:
        yield _RULES.get(trace.reason, "").format(
            pool=trace.pool,
            previous=trace.previous_pool,
            decision=trace.decision,
            idle=trace.idle_seconds or 0,
            timeout=trace.idle_timeout_seconds or 0,
            home=trace.home,
            side=trace.side_request,
            opening="New session."
            if trace.session_id
            else "No session id, so it is routed as new.",
        )
    for left in trace.left_out:
        yield f"{left.pool} {_OBSTACLES.get(left.cause, left.cause)}."
    for call in trace.judge_calls:
        if call.error:
            yield "A dry run asks no judge." if call.error == "dry_run" else "The judge failed."
    if trace.preferred:
        yield _preference(trace)
    if trace.reason == Reason.PREFERRED_IS_CURRENT:
        is_there = trace.preferred == trace.pool
        yield "The session is already there." if is_there else f"It stays on {trace.pool}."
    if (
        trace.home
        and trace.previous_pool
        and trace.preferred
        and trace.reason != Reason.FALLBACK_HOLD
    ):
        yield f"{trace.pool} only stands in for {trace.home}."
    if trace.switch_price:
        yield _weighing(trace.switch_price, trace.pool)
    if trace.lookahead and not trace.lookahead.learning:
        yield _foresight(trace.lookahead, trace.pool)
    if trace.dropped_images:
        yield f"{trace.pool} cannot see, so it got a note in the place of each image."
    if trace.changes:
        yield f"To suit {trace.pool}, {'; '.join(trace.changes)}."
    yield from map(wait_sentence, trace.queue)
    if trace.error:
        yield _failure(trace)


def _preference(trace: Trace) -> str:
    pool = trace.preferred
    if trace.reason == Reason.BUDGET_DOWNGRADE:
        return f"Otherwise {pool} would be preferred."
    if len(trace.candidates) == 1 and (trace.left_out or trace.selector != SelectorType.HYBRID):
        return f"{trace.candidates[0].pool} is the only candidate."
    if all(each.pool != pool for each in trace.candidates):
        return f"Otherwise {pool} would be preferred."
    if trace.draw:
        return draw_sentence(trace.draw)
    match trace.selector:
        case SelectorType.HYBRID:
            return _demand_against_thresholds(trace)
        case SelectorType.RANDOM:
            return f"The random draw fell on {pool}."
        case SelectorType.CLASSIFIER if any(call.verdict == pool for call in trace.judge_calls):
            return f"The judge chose {pool}."
        case SelectorType.CLASSIFIER:
            return f"With no verdict to follow, {pool} is preferred."
        case SelectorType.ESCALATION:
            streak = trace.escalation_streak or 0
            return f"The judge's calls to escalate stand at {streak} in a row, which means {pool}."
        case SelectorType.STAGE:
            return f"The agent's latest steps call for {pool}."
    return f"{pool} is the first candidate."


def _demand_against_thresholds(trace: Trace) -> str:
    pool, demand = trace.preferred, trace.demand or 0
    subject = "Stated demand" if trace.demand_stated else "Demand"
    if own := next((each.min_demand for each in trace.candidates if each.pool == pool), 0):
        has, needs = _told_apart(demand, own)
        if demand >= own:
            return f"{subject} {has} reaches the {needs} that {pool} needs."
        return f"{subject} {has} is below the {needs} that {pool} needs, but none needs less."
    if above := [each for each in trace.candidates if each.min_demand > demand]:
        rival = min(above, key=lambda each: each.min_demand)
        has, needs = _told_apart(demand, rival.min_demand)
        return f"{subject} {has} prefers {pool}, as {rival.pool} needs {needs}."
    return f"{subject} {demand:.2f} prefers {pool}."


def _weighing(switch: SwitchPrice, pool: str) -> str:
    gain, price = _told_apart(switch.gain, switch.price)
    if switch.gain > switch.price:
        return f"The gain of {gain} exceeds the switch price of {price}."
    if switch.gain > 0:
        return f"The gain of {gain} does not exceed the switch price of {price}."
    return f"That would gain no quality, so the session stays on {pool} until a reset."


def _foresight(plan: Plan, pool: str) -> str:
    scores = {each.pool: each.score for each in plan.pools}
    own = scores.pop(pool, None)
    rival = min(scores, key=scores.__getitem__, default=None)
    # A better pool may have been down, or an escalation may have overruled the plan.
    if own is None or rival is None or scores[rival] < own:
        return ""
    least, other = _told_apart(own, scores[rival])
    return f"Lookahead expects {pool} to do best: it scores {least}, below {rival}'s {other}."


def _told_apart(first: float, second: float) -> tuple[str, str]:
    """With two decimals, or with as many as show which is greater."""
    digits = next((n for n in range(2, 7) if round(first, n) != round(second, n)), 2)
    return f"{first:.{digits}f}", f"{second:.{digits}f}"


def _failure(trace: Trace) -> str:
    if trace.error == "client_closed":
        return "The client hung up."
    if trace.status == 200:
        return f"The stream ended in {trace.error}."
    return f"It failed with {trace.status} {trace.error}."


def details(trace: Trace) -> dict[str, list[str]]:
    """Every number behind the choice, as lines under a heading."""
    lines = {
        "Failure": failure_lines(trace),
        "Failed attempts": [attempt_line(each) for each in trace.failed_attempts],
        "Decision": _decision(trace),
        "Candidates": [
            f"{each.pool}: quality {each.quality:g}, from demand {each.min_demand:.2f}"
            for each in trace.candidates
        ],
        "Switch price": _price(trace.switch_price) if trace.switch_price else [],
        "Lookahead": _plan(trace.lookahead) if trace.lookahead else [],
        "Draw": draw_lines(trace.draw) if trace.draw else [],
        "Judge": [
            f"{call.pool}: {call.verdict or call.error}, after {call.latency_ms:,.0f} ms"
            for call in trace.judge_calls
        ],
        "Shadow": _shadow(trace),
        "Queue": [stop_line(stop) for stop in trace.queue],
        "Request": _request(trace),
        "Reply": _reply(trace),
    }
    return {heading: found for heading, found in lines.items() if found}


def _decision(trace: Trace) -> list[str]:
    lines = [f"{trace.decision}: {trace.selector} selector, {trace.policy} policy"]
    if trace.memory_degraded:
        lines.append("Shared memory was unreachable, so the router used only its own")
    return lines if trace.decision else lines[1:]


def _price(price: SwitchPrice) -> list[str]:
    history = price.switch_history_weight * min(1, price.switches / MANY_SWITCHES)
    cache = price.prefix_cache_weight * price.continuation * price.warmth * price.tier
    source = "as the pool reported it" if price.warmth_reported else "as the router estimates it"
    return [
        f"{price.price:.3f} = base {price.base:g} + cache {cache:.3f} + history {history:.3f}",
        f"cache = weight {price.prefix_cache_weight:g} × continuation {price.continuation:.2f}"
        f" × warmth {price.warmth:.2f} × tier {price.tier:.2f}, with warmth {source}",
        f"history = weight {price.switch_history_weight:g}"
        f" × min(1, earlier switches {price.switches} / {MANY_SWITCHES})",
    ]


def _plan(plan: Plan) -> list[str]:
    if plan.learning:
        return [
            f"Still learning: {plan.turns_seen:,} turns seen, of at least {plan.turns_needed:,}"
        ]
    return [
        f"{each.pool}: score {each.score:.3f}, from cost {amount(each.cost)}, "
        f"shortfall {each.shortfall:.3f} and switches {each.switches:.1f}"
        for each in sorted(plan.pools, key=lambda each: each.score)
    ]


def _shadow(trace: Trace) -> list[str]:
    if (shadow := trace.shadow) is None:
        return []
    return [
        f"{shadow.policy} would use {shadow.pool} ({shadow.reason}), for {amount(shadow.cost)}",
        *(_plan(shadow.lookahead) if shadow.lookahead else []),
    ]


def _request(trace: Trace) -> list[str]:
    translated = trace.pool_api not in ("", trace.api)
    return [
        f"Model {trace.requested_model}, about {trace.context_tokens:,} tokens, {trace.api} API"
        + (f", translated to {trace.pool_api}" if translated else ""),
        *([f"Replay id {trace.id}"] if trace.status else []),
        *([f"traceparent {trace.traceparent}"] if trace.traceparent else []),
    ]


def _reply(trace: Trace) -> list[str]:
    if trace.first_byte_ms is None:
        return []
    cached = "unreported" if trace.cached_tokens is None else f"{trace.cached_tokens:,}"
    return [
        f"From {trace.replica}" + (", with a tool call" if trace.called_tool else ""),
        f"Tokens: prompt {trace.prompt_tokens:,}, cached {cached}, "
        f"completion {trace.completion_tokens:,}"
        + (", partly estimated" if trace.usage_estimated else ""),
        f"First byte after {trace.first_byte_ms:,.0f} ms, last after {trace.latency_ms:,.0f} ms",
    ]
