"""What the two models tell apart."""

from typing import NamedTuple

TIERS = ("easy", "medium", "hard", "general")
"""The last is for subjects other than software."""


class Role(NamedTuple):
    """How likely a message is to do each thing."""

    task: float
    continues: float
    complains: float
    informs: float
    greets: float
