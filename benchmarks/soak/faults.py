"""The faults of routers, Redis, the database and backends, in shuffled rounds."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.soak.backends import POOLS, Backends
from benchmarks.soak.routers import Routers
from tests.support.postgres import PostgresServer
from tests.support.redis import RedisServer, SentinelGroup, wait_for

OUTAGE_SECONDS = 1.5
_REST_SECONDS = 2


class Played(NamedTuple):
    name: str
    start: float
    end: float
    lossy: bool
    """Redis was emptied or replaced, and so may really have lost records."""


class Faults:
    """Blocks, so it runs in a thread."""

    def __init__(
        self,
        seed: int,
        routers: Routers,
        redis: SentinelGroup,
        database: PostgresServer,
        backends: Backends,
    ) -> None:
        self.played: list[Played] = []
        self._random = random.Random(seed)
        self._routers, self._redis, self._backends = routers, redis, backends
        self._database = database

    def play_round(self, may_empty_redis: bool) -> None:
        faults = [
            self.router_killed,
            self.redis_frozen,
            self.redis_restarted,
            self.redis_out_of_memory,
            self.redis_failed_over,
            self.redis_primary_killed,
            self.database_stopped,
            self.pool_slow,
            self.pool_down,
            self.replica_down,
            *[self.redis_restarted_empty] * may_empty_redis,
        ]
        self._random.shuffle(faults)
        for fault in faults:
            primary, began = self._redis.primary(), time.monotonic()
            fault()
            if fault.__name__.startswith("redis"):
                time.sleep(_REST_SECONDS)
            # Until it is demoted, a replaced primary takes writes that are then thrown away.
            self._restore_replica()
            lossy = self._redis.primary() is not primary or fault == self.redis_restarted_empty
            name = fault.__name__.replace("_", " ")
            self.played.append(Played(name, began, time.monotonic(), lossy))

    def router_killed(self) -> None:
        # The first router lives throughout, so that a leak would show in its memory.
        self._routers.kill_and_replace(self._random.randrange(1, len(self._routers.urls)))

    def redis_frozen(self) -> None:
        with self._redis.primary().frozen():
            time.sleep(OUTAGE_SECONDS)

    def redis_restarted(self) -> None:
        with _stopped(self._redis.primary()):
            time.sleep(OUTAGE_SECONDS)

    def redis_restarted_empty(self) -> None:
        with _stopped(self._redis.primary()) as primary:
            primary.erase()

    def redis_out_of_memory(self) -> None:
        with self._redis.primary().out_of_memory():
            time.sleep(OUTAGE_SECONDS)

    def redis_failed_over(self) -> None:
        self._redis.fail_over()

    def redis_primary_killed(self) -> None:
        with _stopped(self._redis.primary()) as primary:
            wait_for(lambda: self._redis.primary() is not primary)

    def database_stopped(self) -> None:
        with self._database.stopped():
            time.sleep(OUTAGE_SECONDS)
        # A router that is killed before then loses its backlog too.
        wait_for(self._routers.have_written_spend)

    def pool_slow(self) -> None:
        """Its slots fill, and then its queue."""
        self._backends.slow.add(self._random.choice(list(POOLS)))
        time.sleep(2 * OUTAGE_SECONDS)
        self._backends.slow.clear()

    def pool_down(self) -> None:
        self._fail(self._random.choice(list(POOLS)))

    def replica_down(self) -> None:
        self._fail(f"{self._random.choice(list(POOLS))}/{self._random.choice('ab')}")

    def _fail(self, name: str) -> None:
        self._backends.failing.add(name)
        time.sleep(OUTAGE_SECONDS)
        self._backends.failing.clear()

    def _restore_replica(self) -> None:
        """Sentinel would do the same, some ten seconds later."""
        primary = self._redis.primary()
        replica = next(server for server in self._redis.servers if server is not primary)
        replica.client.replicaof("127.0.0.1", primary.port)
        replica.client.config_rewrite()
        wait_for(replica.is_in_sync)


@contextmanager
def _stopped(server: RedisServer) -> Iterator[RedisServer]:
    server.stop()
    yield server
    server.start()
