"""Finds the turn that chose the pool on which a later turn stayed, or to which it was locked."""

from saar_router.memory._ledger.trace import Trace
from saar_router.policy.outcome import Reason

_STAYS = (
    Reason.PREFERRED_IS_CURRENT,
    Reason.PRICE_EXCEEDS_GAIN,
    Reason.LOOKAHEAD_STAY,
    Reason.SAME_USER_TURN,
    Reason.STICKY,
    Reason.SIDE_REQUEST,
    Reason.FALLBACK_HOLD,
    Reason.OWNER_ASSUMED,
)

_Place = tuple[str, str, str]
"""A caller, an agent and a pool. Each sub-agent has a memory of its own, as has each caller."""


class Origins:
    """Follows one session's turns in order. None stands for a choice that is no longer kept."""

    def __init__(self) -> None:
        self._of_session: dict[_Place, int | None] = {}
        self._of_last_call: dict[_Place, int | None] = {}
        self._of_last_reply: dict[_Place, int | None] = {}

    def follow(self, turn: Trace, number: int) -> int | None:
        """None also for a turn that made its own choice."""
        place = turn.caller, turn.agent_id, turn.pool
        if turn.locked:
            issuers = self._of_last_call if turn.has_tool_results else self._of_last_reply
            origin = issuers.get(place, self._of_session.get(place))
        elif turn.reason in _STAYS and turn.previous_pool == turn.pool:
            origin = self._of_session.get(place)
        else:
            origin = number
        if turn.first_byte_ms is not None and not turn.side_request:
            self._of_last_reply[place] = origin
            if turn.called_tool:
                self._of_last_call[place] = origin
            is_branch = turn.locked and turn.previous_pool == turn.pool
            if turn.reason != Reason.DIRECT and not is_branch:
                self._of_session[place] = origin
        return None if origin == number else origin
