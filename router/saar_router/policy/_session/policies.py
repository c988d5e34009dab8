"""How the session policies differ. The rules read this table, and name no policy."""

from typing import NamedTuple

from saar_router.policy.outcome import Reason
from saar_router.resources.decision import SessionPolicy


class Traits(NamedTuple):
    """A policy that neither holds nor follows weighs the gain against the price of a switch."""

    resets: bool = True
    """Drift and idle time free the session. Without them, another branch's lock does not either."""
    holds_user_turns: Reason | None = None
    holds_loops: Reason | None = None
    """For tool results whose lock is off."""
    follows: Reason | None = None
    """It takes the preferred pool at any price."""
    plans: bool = False


POLICIES = {
    SessionPolicy.SESSION_AWARE: Traits(),
    SessionPolicy.LOOKAHEAD: Traits(plans=True),
    SessionPolicy.USER_TURN: Traits(holds_loops=Reason.SAME_USER_TURN, follows=Reason.USER_TURN),
    SessionPolicy.PER_REQUEST: Traits(follows=Reason.PER_REQUEST),
    SessionPolicy.STICKY: Traits(
        resets=False, holds_user_turns=Reason.STICKY, holds_loops=Reason.STICKY
    ),
}
