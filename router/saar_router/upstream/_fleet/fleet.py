"""The pools and their replicas as they are now. Health and load outlive a reload."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from saar_router.policy.state import Pool, Replica
from saar_router.protocols._amendments import Amendment, Lessons
from saar_router.resources._bases import can_carry
from saar_router.resources._external import secret_name
from saar_router.resources.configuration import Configuration
from saar_router.resources.pool import Api
from saar_router.upstream._fleet.health import Health
from saar_router.upstream._fleet.pool_record import PoolRecord
from saar_router.upstream._fleet.shelf import Shelf, lora_of

# Clients retry sooner. After a longer quiet, a new failure is no proof of one long outage.
OUTAGE_GAP_SECONDS = 60

log = logging.getLogger(__name__)


class Fleet:
    def __init__(self) -> None:
        self.pools: Mapping[str, Pool] = {}
        self.keys: Mapping[str, str] = {}
        self.health: dict[tuple[str, str], Health] = {}
        """By pool and replica id. An adapter has no entries: it shares its base's."""
        self.adapters: dict[str, list[Pool]] = {}
        """By the name of their base."""
        self.lessons: dict[tuple[str, Api], Lessons] = {}
        """What each pool's refusals have taught about its requests."""
        self.on_change: Callable[[], None] = lambda: None
        """Called when the pools or their replicas have changed."""
        self._discovered: Mapping[str, Sequence[Replica]] = {}
        self._outages: dict[str, tuple[float, float]] = {}
        """The times of a pool's first and latest failure since it last served."""
        self._records = defaultdict[str, PoolRecord](PoolRecord)

    def configure(self, configuration: Configuration, pools: Mapping[str, Pool]) -> None:
        """Takes up new Pool objects. Requests that are running keep the old ones."""
        before = {name: self._account(name) for name in self.pools}
        self.pools, self.keys = pools, configuration.pool_keys
        self._forget({name for name in before if before[name] != self._account(name)})
        self.adapters = {}
        for pool in pools.values():
            if pool.host in pools and can_carry(pools[pool.host].spec, pool.spec):
                self.adapters.setdefault(pool.host, []).append(pool)
        self._outages = {n: times for n, times in self._outages.items() if n in pools}
        for name in self._records.keys() - pools.keys():
            del self._records[name]
        self._list_replicas()

    def _account(self, name: str) -> object:
        """What decides how a pool's endpoints answer."""
        if (pool := self.pools.get(name)) is None:
            return None
        external = pool.spec.external
        secrets = (
            [self.keys.get(secret_name(name, h)) for h in external.secrets] if external else []
        )
        return pool.spec.model, external, secrets

    def _forget(self, pools: set[str]) -> None:
        """A new key or model may be the cure, so it is tried at once."""
        self.lessons = {k: v for k, v in self.lessons.items() if k[0] not in pools}
        for health in self.health.values():
            if health.pool in pools:
                health.rest.end()
                health.troubles.forget()

    def amend(self, pool: Pool, api: Api, mode: int, made: Sequence[Amendment]) -> None:
        """The pool has taken a request with these amendments, after refusing it without."""
        lessons = self.lessons.setdefault((pool.name, api), Lessons())
        for amendment in made:
            if amendment not in lessons.known():
                log.warning("Pool %s refused a request, so from now on %s", pool.name, amendment)
        lessons.keep(mode, made)

    def discover(self, replicas: Mapping[str, Sequence[Replica]]) -> None:
        """Sets the replicas of the vllm pools."""
        self._discovered = replicas
        self._list_replicas()

    def _list_replicas(self) -> None:
        before, self.health = self.health, {}
        for pool in self.pools.values():
            if pool.spec.adapter:
                continue
            listed = self._discovered.get(pool.name, ())
            if pool.spec.external:
                listed = [Replica(url, url) for url in dict.fromkeys(pool.spec.external.endpoints)]
            for replica in listed:
                key = pool.name, replica.id
                health = before.get(key) or Health(pool.name, Replica(replica.id))
                health.replica.url = replica.url
                health.list_as(ready=replica.healthy, draining=replica.draining)
                health.shelf.in_doubt.set()
                self.health[key] = health
            pool.replicas = [self.health[pool.name, replica.id].replica for replica in listed]
        self.list_adapters()

    def list_adapters(self) -> None:
        """An adapter's replicas are those of its base that have it, from whatever source."""
        for base, adapters in self.adapters.items():
            shelves = self.shelves(base)
            for pool in adapters:
                lora = lora_of(pool.spec)
                pool.replicas = [r for r, shelf in shelves if lora.name in shelf.sources]
                pool.load_failed = any(lora in shelf.failures for _, shelf in shelves)
        self.refresh()
        self.on_change()

    def shelves(self, base: str) -> list[tuple[Replica, Shelf]]:
        return [(r, self.health[base, r.id].shelf) for r in self.pools[base].replicas]

    def refresh(self) -> None:
        now = time.monotonic()
        for pool in self.pools.values():
            windows = (self.health[pool.host, r.id].reported_window for r in pool.replicas)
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
            record = self._records[pool.name]
            record.refresh(pool.replicas, now)
            if not any(replica.healthy for replica in pool.replicas):
                record.failed_at = now
            pool.steady_seconds = now - record.failed_at
        for health in self.health.values():
            health.strikes.end_rest_if_due(now)
            health.rest.end_if_due(now)

    def succeeded(self, pool: Pool, replica: Replica, *, ends_rest: bool = False) -> None:
        self._outages.pop(pool.name, None)
        pool.failing_seconds = 0
        if health := self._called(pool, replica):
            health.call_succeeded()
            if ends_rest:
                health.rest.end()

    def failed(self, pool: Pool, replica: Replica, cause: str, *, ejects: bool) -> None:
        """With `ejects`, the failure counts toward the replica's ejection."""
        now = time.monotonic()
        first, _ = self._outages.get(pool.name, (now, now))
        self._outages[pool.name], pool.failing_seconds = (first, now), now - first
        self._records[pool.name].failed_at, pool.steady_seconds = now, 0
        if health := self._called(pool, replica):
            health.strikes.add()
            if ejects:
                health.call_failed(cause)

    def refused(self, pool: Pool, replica: Replica, *, lacks_model: bool) -> None:
        """A 4xx that the request may have earned. It never ejects."""
        if health := self._called(pool, replica):
            if lacks_model and pool.spec.adapter:
                health.shelf.in_doubt.set()
            elif lacks_model:
                health.strikes.add()
            else:
                health.strikes.add_refusal()

    def unanswered(self, pool: Pool, replica: Replica) -> None:
        """The call was given up before the replica had said anything."""
        if health := self._called(pool, replica):
            health.strikes.add()

    def spend_retry(self, pool: Pool) -> bool:
        return self._records[pool.name].spend_retry()

    def _called(self, pool: Pool, replica: Replica) -> Health | None:
        self._records[pool.name].note_call()
        return self.health.get((pool.host, replica.id))

    def recovered(self, pool_name: str) -> None:
        """A pool that was out of reach answers again, so a later outage is timed anew."""
        self._outages.pop(pool_name, None)
