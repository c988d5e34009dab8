"""How much a turn needs a strong model, from 0 to 1."""

from collections.abc import Callable

from saar_router.policy._signals.calibration import DemandModel
from saar_router.policy._signals.difficulty import difficulty
from saar_router.policy._signals.follow_up import (
    adds_nothing,
    complains,
    informs,
    invites_answer,
    is_follow_up,
    is_pleasantry,
    shares_subject,
)
from saar_router.policy._signals.progress import trouble
from saar_router.policy.turn import RECENT_STEPS, Activity

__all__ = ["estimate_demand", "is_follow_up"]

# Each is the share of the way to 1 that the sign, at its strongest, moves the estimate.
_TROUBLE = 0.8
_COMPLAINT = 0.35
_LONG_TASK = 0.3

_ADDITIONS = 3


def estimate_demand(activity: Activity, calibration: DemandModel | None = None) -> float:
    *earlier, latest = activity.user_texts or ("",)
    score = calibration.demand if calibration else difficulty
    repeated = latest in earlier[-2:] and not (adds_nothing(latest) or is_pleasantry(latest))
    if earlier and (repeated or _continues(latest, earlier[-1], activity.last_reply)):
        ease = 1 - _task_demand(earlier, latest, score)
        if repeated or complains(latest):
            ease *= 1 - _COMPLAINT
        steps = activity.steps
    else:
        ease = 1 - score(latest)
        # Failures from before a new task say nothing about it.
        steps = activity.steps[-activity.steps_since_text :] if activity.steps_since_text else ()
    ease *= 1 - _TROUBLE * trouble(steps)
    # A calibrated estimate is a rank, which would mean less if ordinary work shifted it.
    if not calibration:
        ease *= 1 - _LONG_TASK * min(1, len(steps) / RECENT_STEPS)
    return 1 - ease


def _continues(text: str, previous: str, reply: str) -> bool:
    return (
        is_follow_up(text)
        or (invites_answer(reply) and informs(text))
        or shares_subject(text, previous)
    )


def _task_demand(earlier: list[str], latest: str, score: Callable[[str], float]) -> float:
    """The demand of the message that stated the task, and of what later ones added to it."""
    start = len(earlier) - 1
    while start and (
        informs(earlier[start]) or is_pleasantry(earlier[start]) or is_follow_up(earlier[start])
    ):
        start -= 1
    opening, *later = dict.fromkeys([*earlier[start:], latest])
    additions = [text for text in later[-_ADDITIONS:] if not adds_nothing(text)]
    if not additions:
        return score(opening)
    return max(score(opening), score("\n".join([opening, *additions])))
