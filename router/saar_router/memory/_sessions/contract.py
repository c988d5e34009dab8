"""The contract of session memory, which the in-process and Redis stores both keep.

A turn makes one `read`. Only a turn that moves its session makes a `claim`. Then one `write`
precedes the bytes that let the client act on the reply.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from saar_router.policy.state import Owner, Session

CLAIM_SECONDS = 120
"""How long a claim lasts when its router dies before confirming or releasing it."""


class MemoryUnavailable(Exception):
    """A store did not answer in time, or refused the command."""


@dataclass(slots=True, kw_only=True)
class Snapshot:
    now: float
    """Seconds since the epoch, by the clock of the store that holds the session."""
    session: Session | None = None
    """The claimed state while a claim is open, else the written one."""
    version: str = ""
    """Names the latest claim; empty before the first."""
    owners: Mapping[str, Owner] = field(default_factory=dict)
    """The records that were found."""
    intact_since: float = 0.0
    """The store may have been replaced at this time, by one that lacks the last writes before."""
    degraded: bool = False
    """A missing record may exist all the same, and one that was found may have been replaced.

    Either the shared store is unreachable, and this is what the process itself knows, or it
    refused writes a moment ago, and other routers may still hold writes for it. Or some of the
    records lie on a shard that is down.
    """


class SessionWrite(NamedTuple):
    key: str
    version: str
    session: Session


class Store(Protocol):
    """Keys are ASCII and name their scope in braces, as in `{scope}rest`.

    Keys of one scope live on one Redis Cluster shard. Every record expires a fixed time after it
    was last read or written. Any method may raise MemoryUnavailable.
    """

    async def read(self, session_key: str | None, owner_keys: Sequence[str]) -> Snapshot: ...

    async def claim(self, expected_version: str, claimed: SessionWrite) -> bool:
        """If the version is as expected, take the new version and open a claim with its state.

        The written state stays beneath the claim, and shows again if the claim lapses.
        """

    async def release(self, session_key: str, version: str) -> None:
        """End the open claim of this version. The version stays, so that racers can write."""

    async def write(self, session: SessionWrite | None, owners: Mapping[str, Owner]) -> None:
        """Store the owners, the last write winning, and the session, ending its claim.

        A tool call's record counts its rivals, as `ownership.succeed` has it.

        The session is left as it is when it exists under another version, or when its written
        state has a later `last_used`. So a write can be repeated, and can arrive late.
        """

    async def close(self) -> None: ...


class Memory(Store, Protocol):
    """A store as the request path uses it: it never raises MemoryUnavailable."""

    def write_behind(self, session: SessionWrite | None, owners: Mapping[str, Owner]) -> None:
        """A `write` that no client waits for. This process reads it back at once."""
