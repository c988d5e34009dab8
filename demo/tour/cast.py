"""The made-up teams, and how well and how dearly each pool does their work."""

from typing import NamedTuple


class Team(NamedTuple):
    users: tuple[str, ...]
    sessions_a_day: int
    headroom: float
    """Its budget covers what it has spent, and this many times what it will spend this month."""


class Work(NamedTuple):
    decision: str
    pool: str
    model: str
    share: float
    success_rate: float
    session_cost: float


TEAMS = {
    "payments": Team(("ada", "bo", "chen"), 150, 0.6),
    "search": Team(("dina", "eli"), 90, 6),
    "support": Team(("fay",), 40, 15),
}
WORK = (
    Work("agents", "own-small", "simulated-small", 0.3, 0.66, 0.008),
    Work("agents", "hosted", "simulated-hosted", 0.4, 0.81, 0.11),
    Work("canary", "own-large", "simulated-large", 0.3, 0.8, 0.04),
)
ADMIN = "platform"
