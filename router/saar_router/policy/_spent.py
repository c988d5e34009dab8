"""A budget that has run out."""

import msgspec


class SpentBudget(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """Traces store it as it stands here, so a new field needs a default."""

    is_users: bool = False
    """It is the budget of the turn's user, and not the whole caller's."""
    amount: float = 0.0
    resets_at: str = ""
    in_grace: bool = False
    """Open tool loops may still spend."""
    downgrade_to: tuple[str, ...] = ()
