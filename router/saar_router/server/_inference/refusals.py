"""The policy's refusals, as errors that tell the client what to do."""

from saar_router.policy.outcome import Cause, Refusal
from saar_router.policy.situation import Situation
from saar_router.protocols.errors import INSUFFICIENT_QUOTA, ApiError, context_overflow
from saar_router.server._inference.recollection import memory_lost, unknown_state
from saar_router.server._limits.errors import budget_spent


def cut_off() -> ApiError:
    """For a request that outlasts the shutdown."""
    return ApiError(503, "shutting_down", "The router is shutting down. Retry.")


def internal_error() -> ApiError:
    return ApiError(500, "internal_error", "The router failed.")


def key_refused(pool: str) -> ApiError:
    """The pool's message may quote the key, and a 401 would make the client doubt its own."""
    return ApiError(502, "pool_key_refused", f"Pool {pool} refused the router's API key.")


def quota_exhausted(pool: str) -> ApiError:
    """The pool's message names the account, and its 400 would blame the request."""
    message = f"The provider's account behind pool {pool} has no credit or quota left."
    return ApiError(429, INSUFFICIENT_QUOTA, f"{message} Tell the router's administrator.")


def explain(refusal: Refusal, situation: Situation) -> ApiError:
    turn, pool, cause = situation.turn, refusal.pool, refusal.cause
    pools = f"Pool {pool.name}" if pool else f"Every pool for the model {turn.model!r}"
    match cause:
        case Cause.UNKNOWN_MODEL:
            known = ", ".join(situation.table.models_of(turn.caller)) or "a pool's name"
            message = f"The model {turn.model!r} does not exist. Ask for {known[:200]}."
            return ApiError(404, cause, message, param="model")
        case Cause.NO_MATCH:
            message = f"No RoutingDecision for the model {turn.model!r} matches this request."
            return ApiError(400, cause, message + " Add one without `matches` as a catch-all.")
        case Cause.FORBIDDEN:
            return ApiError(403, cause, f"{pools} leaves this caller out of its allowedCallers.")
        case Cause.NO_TOOLS:
            message = f"{pools} takes no tools: it lacks a toolCallParser, or supports.tools."
            return ApiError(400, cause, message, param="tools")
        case Cause.NO_IMAGES:
            return ApiError(400, cause, f"{pools} takes no images: supports.images is false.")
        case Cause.NO_STORE:
            return ApiError(
                400,
                cause,
                f"{pools} lacks a native Responses store, which previous_response_id, conversation "
                "and item references need; the router stores no conversation. Resend the full "
                "history instead.",
                param="previous_response_id",
            )
        case Cause.UNTRANSLATABLE:
            return ApiError(400, cause, f"{pools} speaks an API that cannot carry this request.")
        case Cause.STATE_LOST:
            return unknown_state()
        case Cause.TOO_LONG:
            assert pool
            window = situation.overflowed.get(pool.name) or pool.context_length
            return context_overflow(turn.context_tokens, window or max(0, turn.context_tokens - 1))
        case Cause.BUDGET_SPENT:
            assert situation.spent
            return budget_spent(situation.spent, turn.caller, turn.user)
        case Cause.MEMORY_LOST:
            return memory_lost()
        case Cause.UNAVAILABLE:
            state = "has no endpoints" if pool and not pool.replicas else "is unavailable"
            held = " This turn is locked to it." if refusal.lock else ""
            return ApiError(503, cause, f"{pools} {state}.{held} Retry shortly.")
