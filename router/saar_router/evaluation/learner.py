"""Lookahead's learning for a replay, which has no ledger and no background task."""

from collections import defaultdict
from collections.abc import Mapping

from saar_router.policy._lookahead.habits import FADE_ABOVE
from saar_router.policy._lookahead.learning import learns
from saar_router.policy._lookahead.outlook import Outlook
from saar_router.policy.routes import RoutingTable


class Learner:
    """With `pooled`, all decisions count as one kind of traffic and share a table."""

    def __init__(self, table: RoutingTable, *, pooled: bool = False) -> None:
        self.outlooks: dict[str, Outlook] = {}
        self._routes = [route for route in table.routes.values() if learns(route)]
        self.is_needed = bool(self._routes)
        self._pooled = pooled
        self._counts: defaultdict[str, defaultdict[str, float]] = defaultdict(
            lambda: defaultdict(float)
        )

    def add(self, lessons: Mapping[str, Mapping[str, float]]) -> None:
        for decision, amounts in lessons.items():
            counts = self._counts_of(decision)
            for field, amount in amounts.items():
                counts[field] += amount

    def refresh(self) -> None:
        for route in self._routes:
            counts = self._counts_of(route.name)
            while sum(counts.values()) > FADE_ABOVE:
                for field in counts:
                    counts[field] /= 2
            self.outlooks[route.name] = Outlook(route, counts)

    def _counts_of(self, decision: str) -> defaultdict[str, float]:
        return self._counts["" if self._pooled else decision]
