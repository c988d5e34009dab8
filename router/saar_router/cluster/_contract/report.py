"""What a router tells the operator.

The two may be a release apart, so unknown fields are ignored and a new one needs a default.
"""

from msgspec import Struct

from saar_router.cluster._kube.kinds import Object
from saar_router.policy._scaling.need import Need


class QueueFigures(Struct):
    waiting: int = 0
    residents: int = 0
    demand_tokens: int = 0
    capacity_tokens: int = 0


class PoolFigures(Struct):
    requests: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    sessions: int = 0
    queue: QueueFigures | None = None


class ShadowFigures(Struct):
    """The shadow policy beside the serving one, over the turns that both have seen."""

    policy: str = ""
    turns: int = 0
    different_turns: int = 0
    switches: int = 0
    served_switches: int = 0
    cost: float = 0
    served_cost: float = 0
    shortfall: float = 0
    served_shortfall: float = 0


class OutcomeFigures(Struct):
    sessions: int = 0
    rated: int = 0
    success_rate: float | None = None
    interval: tuple[float, float] = (0, 1)
    cost_per_session: float = 0
    cost_per_success: float | None = None


class DecisionFigures(Struct):
    requests: int = 0
    sessions: int = 0
    switches: int = 0
    locked_turns: int = 0
    cost: float = 0
    baseline_cost: float = 0
    requests_by_pool: dict[str, int] = {}
    shadow: ShadowFigures | None = None
    assessed_turns: int = 0
    short_turns: int = 0
    """Those of the assessed turns that got less quality than they preferred."""
    outcomes: OutcomeFigures | None = None


class CallerFigures(Struct):
    """A budget's current period."""

    spent: float = 0
    amount: float = 0
    resets_at: str = ""


class Traffic(Struct):
    """Over all routers, from the memory that they share."""

    pools: dict[str, PoolFigures] = {}
    decisions: dict[str, DecisionFigures] = {}
    callers: dict[str, CallerFigures] = {}
    """Those with a budget."""


class ReplicaFigures(Struct):
    in_flight: int = 0
    """On this router alone."""
    sessions: int = 0
    """Over all routers."""


class NeedReport(Struct):
    """Apart from the Report, since the operator asks for it every second."""

    pools: dict[str, Need] = {}


class AdapterFigures(Struct):
    holders: list[str] = []
    """The ids of the healthy replicas that hold it from its current source."""
    failures: dict[str, str] = {}
    """Why it did not load, by the replica's id."""


class Report(Struct):
    generations: dict[str, int] = {}
    """What this router has loaded of each pool and decision, by UID: a name may be used anew."""
    healthy_replicas: dict[str, int] = {}
    """How many this router can reach, for each pool that it has loaded."""
    traffic: Traffic | None = None
    """Only when asked for, and while the shared memory answers."""
    replicas: dict[str, ReplicaFigures] = {}
    """By id, for the pool that was asked about."""
    adapters: dict[str, AdapterFigures] = {}
    refusing: dict[str, str] = {}
    """For each pool whose every endpoint refuses the account: key, quota or model."""

    def has_loaded(self, item: Object) -> bool:
        return bool(self.generations.get(item["metadata"]["uid"]) == item["metadata"]["generation"])
