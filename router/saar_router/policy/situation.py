"""Everything that one decision is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from saar_router.policy._learned.evidence import Experience
from saar_router.policy._lookahead.outlook import Outlook
from saar_router.policy._signals.matching import Similarities
from saar_router.policy._spent import SpentBudget
from saar_router.policy.routes import RoutingTable
from saar_router.policy.state import Recall, Session
from saar_router.policy.turn import Turn


@dataclass(slots=True)
class Situation:
    """The host adds to it as it learns more, and asks again."""

    turn: Turn
    table: RoutingTable
    recall: Recall
    guess_when_degraded: bool = False
    """Serve a locked turn whose owner is unknown while memory is unreachable."""
    outlooks: Mapping[str, Outlook] = field(default_factory=dict)
    """What Lookahead has learnt, by decision."""

    similarities: Similarities | None = None
    verdicts: dict[str, str | None] = field(default_factory=dict)
    """Each judge's answer, by decision; None when it gave none."""
    failed: dict[str, set[str]] = field(default_factory=dict)
    """The replicas that failed this request, by pool."""
    overflowed: dict[str, int] = field(default_factory=dict)
    """The pools that found this request too long, with their windows; 0 when unknown."""
    full: tuple[str, ...] = ()
    """The pools in whose queues this request would wait too long."""
    contended: bool = False
    """Other requests keep moving the session, so this turn is served without moving it."""
    experience: Mapping[str, Experience] = field(default_factory=dict)
    """What Learned knows of its pools, by decision."""
    parent: Session | None = None
    """For a sub-agent that Learned may have to draw for: the session that started it."""
    spent: SpentBudget | None = None
    """The budget that has run out, if the turn has one that has."""
