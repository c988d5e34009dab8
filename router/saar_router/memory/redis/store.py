"""Sessions and ownership records in Redis. Each method is one round trip."""

import asyncio
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from saar_router.memory._sessions.contract import (
    CLAIM_SECONDS,
    MemoryUnavailable,
    SessionWrite,
    Snapshot,
)
from saar_router.memory.redis.client import Argument, Client
from saar_router.memory.redis.scripts import CLAIM, PREFIX, READ, RELEASE, WRITE
from saar_router.policy.state import Owner, Session

T = TypeVar("T")

_SESSION = f"{PREFIX}s:"
_OWNER = f"{PREFIX}o:"
_encode = msgspec.json.Encoder().encode
_sessions = msgspec.json.Decoder(Session)
_owners = msgspec.json.Decoder(Owner)


class RedisStore:
    def __init__(self, client: Client, ttl_seconds: float) -> None:
        self.client = client
        self._ttl = str(math.ceil(ttl_seconds * 1000))

    async def read(self, session_key: str | None, owner_keys: Sequence[str]) -> Snapshot:
        keys = [_OWNER + key for key in owner_keys]
        if session_key:
            keys.insert(0, _SESSION + session_key)
        # With no record to read, any key serves to learn the time.
        groups = _by_scope(keys or [_SESSION])
        replies: list[Any]
        if len(groups) == 1:
            replies = [await self.client.run(READ, groups[0], (self._ttl,))]
        else:
            reads = [self.client.run(READ, group, (self._ttl,)) for group in groups]
            replies = await asyncio.gather(*reads, return_exceptions=True)
            if isinstance(replies[0], BaseException):
                raise replies[0]
        owners = {}
        snapshot = Snapshot(now=int(replies[0][0]) + int(replies[0][1]) / 1e6)
        for group, reply in zip(groups, replies, strict=True):
            # A dead shard must not take the sessions of the others with it.
            if isinstance(reply, BaseException):
                if not isinstance(reply, MemoryUnavailable):
                    raise reply
                snapshot.degraded = True
                continue
            if reply[2]:
                self.client.note_refusal()
            for key, record in zip(group, reply[3:], strict=True):
                if record is None:
                    continue
                if key.startswith(_SESSION):
                    snapshot.version, snapshot.session = _open_session(record, snapshot.now)
                elif owner := _decode(_owners, record.partition(b"\n")[2]):
                    owners[key.removeprefix(_OWNER)] = owner
        snapshot.owners = owners
        return snapshot

    async def claim(self, expected_version: str, claimed: SessionWrite) -> bool:
        arguments = (
            self._ttl,
            expected_version.encode("latin-1"),
            claimed.version,
            _encode(claimed.session),
            CLAIM_SECONDS,
        )
        return bool(await self.client.run(CLAIM, (_SESSION + claimed.key,), arguments))

    async def release(self, session_key: str, version: str) -> None:
        await self.client.run(RELEASE, (_SESSION + session_key,), (self._ttl, version))

    async def write(self, session: SessionWrite | None, owners: Mapping[str, Owner]) -> None:
        await self.start_write(session, owners, time.time())

    def start_write(
        self,
        session: SessionWrite | None,
        owners: Mapping[str, Owner],
        at: float,
        *,
        any_version: bool = False,
        retried: bool = False,
    ) -> asyncio.Future[Any]:
        """Send a write ahead of every later command.

        `any_version` is for a turn that was decided without Redis: if its state is the latest, it
        replaces the written one, and leaves another router's version and claim as they are.
        A `retried` write leaves the owners that were written after `at`.
        """
        values: dict[str, Sequence[Argument]] = {
            _OWNER + key: (_encode(owner),) for key, owner in owners.items()
        }
        if session:
            key, version, state = session
            values[_SESSION + key] = (
                version.encode("latin-1"),
                _encode(state.last_used),
                _encode(state),
                "1" if any_version else "",
            )
        replies = []
        for group in _by_scope(values):
            arguments: list[Argument] = [self._ttl, int(at * 1000), "1" if retried else ""]
            for key in group:
                arguments += values[key]
            replies.append(self.client.run(WRITE, group, arguments))
        return replies[0] if len(replies) == 1 else asyncio.gather(*replies)

    async def close(self) -> None:
        await self.client.close()


def _by_scope(keys: Iterable[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for key in keys:
        groups.setdefault(key[len(_OWNER) : key.find("}")], []).append(key)
    return list(groups.values())


def _open_session(record: bytes, now: float) -> tuple[str, Session | None]:
    """The version of a damaged record still counts, exactly as the scripts will read it."""
    lines = record.split(b"\n")
    if len(lines) < 3:
        return "", None
    claim_is_open = len(lines) == 5 and lines[3].isdigit() and now < float(lines[3])
    return lines[0].decode("latin-1"), _decode(_sessions, lines[4 if claim_is_open else 2])


def _decode(decoder: msgspec.json.Decoder[T], record: bytes) -> T | None:
    try:
        return decoder.decode(record)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
