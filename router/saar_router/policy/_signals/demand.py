"""How much a turn needs a strong model, from 0 to 1."""

from saar_router.policy._signals.calibrated import calibrated_demand
from saar_router.policy._signals.calibration import DemandModel
from saar_router.policy._signals.conversation import conversation_demand
from saar_router.policy._signals.follow_up import is_follow_up
from saar_router.policy.turn import Activity, Turn

__all__ = ["demand_in_session", "estimate_demand", "is_follow_up"]


def estimate_demand(activity: Activity, calibration: DemandModel | None = None) -> float:
    if calibration:
        return calibrated_demand(activity, calibration)
    return conversation_demand(activity)


def demand_in_session(
    turn: Turn, calibration: DemandModel | None, last_demand: float | None
) -> float:
    """The task that "go on" refers to may be in provider state, or have had a stated demand."""
    if not calibration:
        return conversation_demand(turn.activity(), last_demand)
    demand = calibrated_demand(turn.activity(), calibration)
    if last_demand is not None and is_follow_up(turn.user_text):
        return max(demand, last_demand)
    return demand
