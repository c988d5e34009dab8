"""What the decision function answers: a choice, a refusal, or a question for its host."""

from dataclasses import dataclass, field
from enum import StrEnum

from saar_router.policy._learned.draw import Draw
from saar_router.policy._lookahead.plan import Plan
from saar_router.policy._session.price import SwitchPrice
from saar_router.policy._signals.judging import JudgePrompt
from saar_router.policy.routes import Ref, Route
from saar_router.policy.state import Pool, Replica, Session
from saar_router.resources.decision import SessionPolicy


class Phase(StrEnum):
    USER_TURN = "user_turn"
    TOOL_LOOP = "tool_loop"
    PROVIDER_STATE = "provider_state"
    IDLE_BOUNDARY = "idle_boundary"
    TOPIC_DRIFT = "topic_drift"


class Reason(StrEnum):
    PROVIDER_STATE_LOCK = "provider_state_lock"
    TOOL_LOOP_LOCK = "tool_loop_lock"
    OWNER_ASSUMED = "owner_assumed"
    OWNER_UNKNOWN = "owner_unknown"
    OWNER_GONE = "owner_gone"
    OWNER_REROUTED = "owner_rerouted"
    NEW_SESSION = "new_session"
    DECISION_DRIFT = "decision_drift"
    IDLE_RESET = "idle_reset"
    CURRENT_UNAVAILABLE = "current_unavailable"
    FALLBACK_RETURN = "fallback_return"
    FALLBACK_HOLD = "fallback_hold"
    PREFERRED_IS_CURRENT = "preferred_is_current"
    GAIN_EXCEEDS_PRICE = "gain_exceeds_price"
    PRICE_EXCEEDS_GAIN = "price_exceeds_gain"
    LOOKAHEAD_STAY = "lookahead_stay"
    LOOKAHEAD_SWITCH = "lookahead_switch"
    PER_REQUEST = "per_request"
    USER_TURN = "user_turn"
    SAME_USER_TURN = "same_user_turn"
    STICKY = "sticky"
    DRAWN = "drawn"
    NOT_LATCHED = "not_latched"
    ESCALATED = "escalated"
    ESCALATED_MID_LOOP = "escalated_mid_loop"
    SIDE_REQUEST = "side_request"
    DIRECT = "direct"
    BUDGET_DOWNGRADE = "budget_downgrade"
    BUDGET_REROUTED = "budget_rerouted"


@dataclass(slots=True)
class ShadowChoice:
    """What the decision's shadow policy would have done."""

    policy: SessionPolicy
    pool: str
    reason: Reason
    plan: Plan | None = None
    switched: bool = False


@dataclass(slots=True, kw_only=True)
class Choice:
    """Final when `decide` returns it: hosts read it, and change nothing."""

    pool: Pool
    replica: Replica
    reason: Reason
    phase: Phase
    route: Route | None = None
    locked: bool = False
    switched: bool = False
    """The policy moved the session from one pool to another."""
    confidence: float = 1.0
    session: Session | None = None
    """The session's state once a backend accepts the turn. None leaves the session alone."""
    beside_session: bool = False
    """A side request, which is no turn of the session."""

    candidates: list[Ref] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """The decision's pools that could not take the turn, each with its cause."""
    preferred: Ref | None = None
    """What the selector wanted, even if that is no candidate."""
    home: str | None = None
    """The session's `home` from now on. None leaves it as it is."""
    missed: str = ""
    """The pool that would have taken the turn, had it been able to serve."""
    demand: float | None = None
    urgent: bool = False
    streak: int | None = None
    price: SwitchPrice | None = None
    idle_seconds: float | None = None
    plan: Plan | None = None
    shadow: ShadowChoice | None = None
    draw: Draw | None = None


class Cause(StrEnum):
    UNKNOWN_MODEL = "model_not_found"
    NO_MATCH = "no_matching_decision"
    FORBIDDEN = "pool_not_allowed"
    NO_TOOLS = "tools_not_supported"
    NO_IMAGES = "images_not_supported"
    NO_STORE = "no_response_store"
    UNTRANSLATABLE = "untranslatable"
    STATE_LOST = "previous_response_not_found"
    TOO_LONG = "context_length_exceeded"
    UNAVAILABLE = "pool_unavailable"
    MEMORY_LOST = "memory_unavailable"
    BUDGET_SPENT = "insufficient_quota"


@dataclass(slots=True)
class Refusal:
    cause: Cause
    pool: Pool | None = None
    route: Route | None = None
    lock: Reason | None = None
    """The lock that left no other pool to try."""


@dataclass(slots=True)
class NeedSimilarities:
    examples: list[str]


@dataclass(slots=True)
class NeedVerdict:
    route: Route
    prompt: JudgePrompt


Question = NeedSimilarities | NeedVerdict
