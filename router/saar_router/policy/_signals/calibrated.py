"""A turn's demand by a calibration file. Files in use rely on these rules staying as they are."""

from collections.abc import Callable

from saar_router.policy._signals.calibration import DemandModel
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
from saar_router.policy.turn import Activity

# Each is the share of the way to 1 that the sign, at its strongest, moves the estimate.
_TROUBLE = 0.8
_COMPLAINT = 0.35

_ADDITIONS = 3


def calibrated_demand(activity: Activity, calibration: DemandModel) -> float:
    *earlier, latest = activity.user_texts or ("",)
    score = calibration.demand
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
