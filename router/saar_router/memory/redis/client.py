"""Runs scripts on the Redis node that holds their keys."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle
from typing import Any, cast

import hiredis
from redis.asyncio.connection import AbstractConnection
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import (
    AskError,
    ClusterDownError,
    MovedError,
    NoScriptError,
    OutOfMemoryError,
    RedisError,
    ResponseError,
    TryAgainError,
)

from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.memory.redis.dial import Sentinels, dial
from saar_router.memory.redis.link import Command, Link
from saar_router.memory.redis.scripts import SOURCES
from saar_router.memory.redis.url import Address, Target

Argument = str | bytes | int | float

# hiredis' own annotation admits only a tuple of one.
_pack = cast(Callable[[tuple[Argument, ...]], bytes], hiredis.pack_command)

_MOST_REDIRECTS = 8
_MIGRATION_PAUSE_SECONDS = 0.05
_SURVEY_SECONDS = 0.5


class Client:
    """Any server that answers MOVED is taken for a cluster, whatever the URL's scheme."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._loop = asyncio.get_running_loop()
        self._replaced = asyncio.Event()
        self._seeds = cycle(target.addresses)
        self._sentinels = Sentinels(target) if target.layout == "sentinel" else None
        self._entry = self._link(self._dial_entry)
        self._entry_host = target.addresses[0].host
        self._shards: dict[Address, Link] = {}
        self._slots: list[Link] = []
        self._slots_are_stale = True
        self._watcher: asyncio.Task[None] | None = None
        self._refused_at = self._moved_at = -math.inf
        self._closed = False

    def run(
        self, script: str, keys: Sequence[str], arguments: Sequence[Argument]
    ) -> asyncio.Future[Any]:
        """The keys share a scope. The future fails only with MemoryUnavailable."""
        link = self._slots[key_slot(keys[0].encode())] if self._slots else self._entry
        packed = _pack(("EVALSHA", script, len(keys), *keys, *arguments))
        command = Command(packed, self._loop.create_future())
        link.send(command)
        return command.reply

    def note_refusal(self) -> None:
        self._refused_at = time.monotonic()

    def seconds_since_trouble(self) -> float:
        links = (self._entry, *self._shards.values())
        return time.monotonic() - max(self._refused_at, *(link.recovered_at for link in links))

    def seconds_since_reconnection(self) -> float:
        links = (self._entry, *self._shards.values())
        return time.monotonic() - max(self._moved_at, *(link.reconnected_at for link in links))

    async def next_reconnection(self) -> None:
        """Returns once some keys may be served by another Redis than at the last return."""
        await self._replaced.wait()
        self._replaced.clear()

    async def close(self) -> None:
        self._closed = True
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])
        await asyncio.gather(*(link.close() for link in (self._entry, *self._shards.values())))
        if self._sentinels:
            await self._sentinels.close()

    def _link(self, connect: Callable[[], Awaitable[AbstractConnection]]) -> Link:
        return Link(connect, self._on_refusal, self._replaced.set)

    async def _dial_entry(self) -> AbstractConnection:
        if self._sentinels:
            self._watch(partial(self._sentinels.watch, self._entry.reconnect))
            return await self._sentinels.dial_primary()
        for _ in self._target.addresses[1:]:
            with suppress(RedisError, OSError):
                return await self._dial_seed()
        return await self._dial_seed()

    async def _dial_seed(self) -> AbstractConnection:
        seed = next(self._seeds)
        connection = await dial(self._target, seed)
        self._entry_host = seed.host
        if self._target.layout == "cluster":
            self._watch(self._follow_cluster)
        return connection

    def _watch(self, watch: Callable[[], Coroutine[None, None, None]]) -> None:
        if self._watcher is None and not self._closed:
            self._watcher = self._loop.create_task(watch())

    def _on_refusal(self, link: Link, command: Command, error: ResponseError) -> None:
        command.redirects += 1
        if command.redirects > _MOST_REDIRECTS:
            self._give_up(command, error)
        elif isinstance(error, NoScriptError):
            for source in SOURCES.values():
                self._send_aside(link, "SCRIPT", "LOAD", source)
            link.send(command)
        elif isinstance(error, MovedError):
            self._slots_are_stale = True
            self._watch(self._follow_cluster)
            self._shard(error.host, error.port).send(command)
        elif isinstance(error, AskError):
            shard = self._shard(error.host, error.port)
            self._send_aside(shard, "ASKING")
            shard.send(command)
        elif isinstance(error, TryAgainError):
            self._loop.call_later(_MIGRATION_PAUSE_SECONDS, link.send, command)
        else:
            self._slots_are_stale |= isinstance(error, ClusterDownError)
            self._give_up(command, error)

    def _give_up(self, command: Command, error: ResponseError) -> None:
        self.note_refusal()
        command.fail("out of memory" if isinstance(error, OutOfMemoryError) else str(error))

    def _send_aside(self, link: Link, *arguments: str) -> None:
        unwanted = self._loop.create_future()
        unwanted.cancel()
        link.send(Command(_pack(arguments), unwanted))

    def _shard(self, host: str, port: int) -> Link:
        # A node that does not know its own address names none.
        address = Address(host or self._entry_host, port)
        if address not in self._shards:
            self._shards[address] = self._link(partial(dial, self._target, address))
        return self._shards[address]

    async def _follow_cluster(self) -> None:
        while True:
            if self._slots_are_stale or any(link.fault for link in self._shards.values()):
                with suppress(MemoryUnavailable):
                    await self._survey()
            await asyncio.sleep(_SURVEY_SECONDS)

    async def _survey(self) -> None:
        # Any one node may be cut off from the rest, and hold an old map.
        links = [link for link in (self._entry, *self._shards.values()) if not link.fault]
        question = Command(_pack(("CLUSTER", "SLOTS")), self._loop.create_future())
        random.choice(links or [self._entry]).send(question)
        slots = [self._entry] * REDIS_CLUSTER_HASH_SLOTS
        current = set()
        for first, last, *nodes in await question.reply:
            primary, *replicas = (
                self._shard((host or b"").decode(), port) for host, port, *_ in nodes
            )
            slots[first : last + 1] = [primary] * (last + 1 - first)
            current.update([primary, *replicas])
        if self._slots and slots != self._slots:
            self._moved_at = time.monotonic()
            self._replaced.set()
        self._slots, self._slots_are_stale = slots, False
        for address in [address for address, link in self._shards.items() if link not in current]:
            await self._shards.pop(address).close()
