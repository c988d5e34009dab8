"""A pool's response, whichever client fetched it, and what can go wrong on the way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sized
from typing import Self

MAX_HEAD_BYTES = 64 * 2**10
MAX_BODY_BYTES = 64 * 2**20
"""Of a body that is read whole, once decompressed. A stream may be longer."""

HEAD_TOO_LARGE = f"the reply's headers exceed {MAX_HEAD_BYTES:,} bytes"


class ConnectionFault(Exception):
    """The connection broke, or what came over it is not HTTP."""


class RefusedReply(ConnectionFault):
    """The reply is too large, or cannot be decompressed. A client may be told the message."""


def head_is_too_large(headers: Iterable[tuple[Sized, Sized]]) -> bool:
    return sum(len(name) + len(value) for name, value in headers) > MAX_HEAD_BYTES


class PoolResponse(ABC):
    """Close it, or use it in a `with` block, to give its connection back."""

    status: int
    headers: dict[str, str]
    """By names in lower case."""
    ended: bool
    """Nothing follows what `read_some` has given, or would give now."""

    @abstractmethod
    async def read_some(self) -> bytes:
        """What has arrived of the body, once there is any. It is empty at the end."""

    @abstractmethod
    async def has_more_within(self, seconds: float) -> bool:
        """Whether `read_some` would then return, or raise, without waiting."""

    @abstractmethod
    def close(self) -> None: ...

    async def feed_to(self, take: Callable[[bytes], bool]) -> None:
        """Gives `take` what `read_some` would, until it returns False, as it must at the end."""
        while take(await self.read_some()):
            pass

    async def read(self) -> bytes:
        parts = [await self.read_some()]
        size = len(parts[0])
        while not self.ended:
            parts.append(await self.read_some())
            size += len(parts[-1])
            if size > MAX_BODY_BYTES:
                raise RefusedReply(f"the reply's body exceeds {MAX_BODY_BYTES:,} bytes")
        return b"".join(parts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
