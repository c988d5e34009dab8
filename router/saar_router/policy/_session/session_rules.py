"""Whether a session that no lock holds follows the preference or stays."""

from dataclasses import dataclass

from saar_router.policy._lookahead.lookahead import plan
from saar_router.policy._lookahead.plan import Plan
from saar_router.policy._selection.candidates import can_serve
from saar_router.policy._session.policies import POLICIES
from saar_router.policy._session.price import SwitchPrice, switch_price
from saar_router.policy.outcome import Reason
from saar_router.policy.routes import Ref, Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Session
from saar_router.resources.decision import SessionPolicy

# These say why the choice was open, which holds whichever pool the plan then names.
_OPENINGS = (
    Reason.NEW_SESSION,
    Reason.DECISION_DRIFT,
    Reason.IDLE_RESET,
    Reason.CURRENT_UNAVAILABLE,
)


@dataclass(slots=True)
class Ruling:
    ref: Ref
    reason: Reason
    price: SwitchPrice | None = None
    plan: Plan | None = None


def reset_of(
    situation: Situation, route: Route, policy: SessionPolicy, session: Session
) -> Reason | None:
    rules, now = route.rules, situation.recall.now
    if session.decision != route.name and _has_left_its_share(situation, session):
        return Reason.DECISION_DRIFT
    if not POLICIES[policy].resets:
        return None
    if rules.decision_drift_reset and session.decision != route.name:
        return Reason.DECISION_DRIFT
    if now - session.last_used > rules.idle_timeout_seconds:
        return Reason.IDLE_RESET
    return None


def _has_left_its_share(situation: Situation, session: Session) -> bool:
    """A canary that is turned down lets go of its sessions, under every policy."""
    earlier = situation.table.routes.get(session.decision)
    return earlier is not None and earlier.matcher.leaves_out_of_share(situation.turn)


def is_latched(route: Route, pool: str) -> bool:
    return route.rules.latch_only is None or pool in route.rules.latch_only


def holding_reason(
    situation: Situation, route: Route, policy: SessionPolicy, session: Session
) -> Reason | None:
    """Why the session stays whatever the selector would say, so that nobody need be asked."""
    traits = POLICIES[policy]
    reason = traits.holds_loops if situation.turn.has_tool_results else traits.holds_user_turns
    if reason is None:
        return None
    if reset_of(situation, route, policy, session) or not is_latched(route, session.pool):
        return None
    return reason


def rule(
    situation: Situation,
    route: Route,
    policy: SessionPolicy,
    session: Session | None,
    candidates: list[Ref],
    preferred: Ref,
) -> Ruling:
    """The first rule that fits."""
    if session is None:
        return Ruling(preferred, Reason.NEW_SESSION)
    if reset := reset_of(situation, route, policy, session):
        return Ruling(preferred, reset)
    current = next((ref for ref in candidates if ref.name == session.pool), None)
    if current is None:
        return Ruling(preferred, Reason.CURRENT_UNAVAILABLE)
    if held := holding_reason(situation, route, policy, session):
        return Ruling(current, held)
    if preferred is current:
        return Ruling(current, Reason.PREFERRED_IS_CURRENT)
    if not is_latched(route, session.pool):
        return Ruling(preferred, Reason.NOT_LATCHED)
    if follows := POLICIES[policy].follows:
        return Ruling(preferred, follows)
    price = switch_price(situation.turn, session, route.rules, current, preferred)
    if price.gain > price.price:
        return Ruling(preferred, Reason.GAIN_EXCEEDS_PRICE, price)
    return Ruling(current, Reason.PRICE_EXCEEDS_GAIN, price)


def overrule_by_plan(
    situation: Situation,
    route: Route,
    session: Session | None,
    refs: list[Ref],
    candidates: list[Ref],
    preferred: Ref,
    ruling: Ruling,
) -> Ruling:
    """Lookahead's ruling in place of SessionAware's, once it has learnt enough."""
    # What was learnt is about sessions, and says nothing of a request without one.
    if ruling.reason is Reason.NOT_LATCHED or not situation.turn.session_key:
        return ruling
    made = ruling.plan = plan(situation, route, session, refs, preferred)
    if made.learning:
        return ruling
    scores = {
        ref: (expected.score, ref is not preferred)
        for ref, expected in zip(refs, made.pools, strict=True)
    }
    # A pool that is no fallback may be chosen on its merits, but not for want of a better one.
    best = min(refs, key=scores.__getitem__)
    if best not in candidates and not can_serve(situation, best.pool):
        best = min(candidates, key=scores.__getitem__)
    if session is None or ruling.reason in _OPENINGS:
        return Ruling(best, ruling.reason, plan=made)
    stays = best.name == session.pool
    return Ruling(best, Reason.LOOKAHEAD_STAY if stays else Reason.LOOKAHEAD_SWITCH, plan=made)
