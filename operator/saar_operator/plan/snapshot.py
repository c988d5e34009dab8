"""What the plan is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from saar_operator.plan._team_namespace import TeamNamespace
from saar_router.cluster._contract.pods import not_ended, pool_of
from saar_router.cluster._kube.kinds import DEPLOYMENT, DISRUPTION_BUDGET, SERVICE, Object

_OWNED_KINDS = {
    DEPLOYMENT: "deployments",
    SERVICE: "services",
    DISRUPTION_BUDGET: "disruption_budgets",
}
"""What a pool may own, and the Snapshot's mapping of each."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """Objects are by name. Resources that are being deleted count as gone."""

    pools: Mapping[str, Object] = field(default_factory=dict)
    decisions: Mapping[str, Object] = field(default_factory=dict)
    callers: Mapping[str, Object] = field(default_factory=dict)
    secrets: Mapping[str, Object] = field(default_factory=dict, repr=False)
    """Only those that are labelled for SAAR."""
    calibration_maps: Mapping[str, Object] = field(default_factory=dict)
    routing_map: Object | None = None
    pool_keys: Object | None = field(default=None, repr=False)
    deployments: Mapping[str, Object] = field(default_factory=dict)
    services: Mapping[str, Object] = field(default_factory=dict)
    disruption_budgets: Mapping[str, Object] = field(default_factory=dict)
    pool_pods: Sequence[Object] = ()
    router_pods: Sequence[Object] = ()
    teams: Mapping[str, TeamNamespace] = field(default_factory=dict)
    """The other namespaces that Callers list."""

    def namesakes(self, name: str) -> dict[str, Object]:
        """What has this name among the objects that a pool may own, by kind."""
        found = ((kind, getattr(self, each).get(name)) for kind, each in _OWNED_KINDS.items())
        return {kind.name: item for kind, item in found if item}

    def pods_of(self, pool: str) -> Sequence[Object]:
        return not_ended(self.pods_ever_of(pool))

    def pods_ever_of(self, pool: str) -> Sequence[Object]:
        """With those that have ended, which Kubernetes keeps after an eviction."""
        return self._pods_by_pool.get(pool, ())

    @cached_property
    def _pods_by_pool(self) -> dict[str, list[Object]]:
        pods: dict[str, list[Object]] = {}
        for pod in self.pool_pods:
            pods.setdefault(pool_of(pod), []).append(pod)
        return pods
