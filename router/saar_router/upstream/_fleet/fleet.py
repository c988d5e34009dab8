"""The pools and their replicas as they are now. Health and load outlive a reload."""

import time
from collections.abc import Mapping, Sequence

from saar_router.policy.state import Pool, Replica
from saar_router.resources.configuration import Configuration
from saar_router.upstream._fleet.health import Health

# Clients retry sooner. After a longer quiet, a new failure is no proof of one long outage.
OUTAGE_GAP_SECONDS = 60


class Fleet:
    def __init__(self) -> None:
        self.pools: Mapping[str, Pool] = {}
        self.keys: Mapping[str, str] = {}
        self.health: dict[tuple[str, str], Health] = {}
        """By pool and replica id."""
        self._discovered: Mapping[str, Sequence[Replica]] = {}
        self._outages: dict[str, tuple[float, float]] = {}
        """The times of a pool's first and latest failure since it last served."""

    def configure(self, configuration: Configuration, pools: Mapping[str, Pool]) -> None:
        """Takes up new Pool objects. Requests that are running keep the old ones."""
        self.pools, self.keys = pools, configuration.pool_keys
        self._outages = {n: times for n, times in self._outages.items() if n in pools}
        self._list_replicas()

    def discover(self, replicas: Mapping[str, Sequence[Replica]]) -> None:
        """Sets the replicas of the vllm pools."""
        self._discovered = replicas
        self._list_replicas()

    def _list_replicas(self) -> None:
        before, self.health = self.health, {}
        for pool in self.pools.values():
            listed = self._discovered.get(pool.name, ())
            if pool.spec.external:
                listed = [Replica(url, url) for url in dict.fromkeys(pool.spec.external.endpoints)]
            for replica in listed:
                key = pool.name, replica.id
                health = before.get(key) or Health(pool.name, Replica(replica.id))
                health.replica.url = replica.url
                health.list_as(ready=replica.healthy, draining=replica.draining)
                self.health[key] = health
            pool.replicas = [self.health[pool.name, replica.id].replica for replica in listed]
        self.refresh()

    def refresh(self) -> None:
        now = time.monotonic()
        for pool in self.pools.values():
            windows = (self.health[pool.name, r.id].reported_window for r in pool.replicas)
            pool.context_length = pool.spec.context_length or min(
                filter(None, windows), default=None
            )
            first, latest = self._outages.get(pool.name, (now, now))
            if not any(replica.healthy for replica in pool.replicas):
                self._outages[pool.name] = first, now
            elif now - latest > OUTAGE_GAP_SECONDS:
                del self._outages[pool.name]
                first = now
            pool.failing_seconds = now - first

    def succeeded(self, pool: Pool, replica: Replica) -> None:
        self._outages.pop(pool.name, None)
        pool.failing_seconds = 0
        if health := self.health.get((pool.name, replica.id)):
            health.call_succeeded()

    def failed(self, pool: Pool, replica: Replica, cause: str, *, ejects: bool) -> None:
        """With `ejects`, the failure counts toward the replica's ejection."""
        now = time.monotonic()
        first, _ = self._outages.get(pool.name, (now, now))
        self._outages[pool.name], pool.failing_seconds = (first, now), now - first
        if ejects and (health := self.health.get((pool.name, replica.id))):
            health.call_failed(cause)

    def recovered(self, pool_name: str) -> None:
        """A pool that was out of reach answers again, so a later outage is timed anew."""
        self._outages.pop(pool_name, None)
