"""The refusals of a budget and of a rate limit."""

import math
import time
from datetime import datetime

from saar_router.memory._accounts.contract import Answer, Obstacle, Terms
from saar_router.policy._spent import SpentBudget
from saar_router.protocols.errors import INSUFFICIENT_QUOTA, ApiError

RATE_LIMITED = "rate_limit_exceeded"


def budget_spent(spent: SpentBudget, caller: str, user: str) -> ApiError:
    whose = f"user {user} of caller {caller}" if spent.is_users else f"caller {caller}"
    message = f"The budget of {whose} is spent. It resets at {spent.resets_at}."
    if spent.downgrade_to:
        left = ", ".join(spent.downgrade_to)
        message += f" This request cannot move to the pools that are left: {left}."
    wait = datetime.fromisoformat(spent.resets_at).timestamp() - time.time()
    return ApiError(429, INSUFFICIENT_QUOTA, message, retry_after=str(max(1, math.ceil(wait))))


def rate_limited(caller: str, terms: Terms, answer: Answer, *, is_share: bool) -> ApiError:
    match answer.obstacle:
        case Obstacle.REQUESTS:
            cause = f"is at its limit of {terms.requests:,} requests a minute"
        case Obstacle.TOKENS:
            cause = f"is at its limit of {terms.tokens:,} tokens a minute"
        case Obstacle.CONCURRENCY:
            cause = f"is at its limit of {terms.concurrency:,} open requests"
        case _:
            cause = "has reserved what is left of a budget for its open requests"
    share = ", by this router's share while Redis is unreachable" if is_share else ""
    wait = max(1, answer.retry_after)
    message = f"Caller {caller} {cause}{share}. Retry in {wait} s."
    return ApiError(429, RATE_LIMITED, message, retry_after=str(wait))
