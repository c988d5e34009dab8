"""Opens connections through redis-py, and asks Sentinel where the primary is."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from redis.asyncio.connection import (
    AbstractConnection,
    Connection,
    SSLConnection,
    UnixDomainSocketConnection,
)
from redis.asyncio.sentinel import MasterNotFoundError, Sentinel
from redis.exceptions import AskError, ClusterDownError, MovedError, RedisError

from saar_router.memory.redis.scripts import SOURCES
from saar_router.memory.redis.url import Address, Target

_CONNECT_SECONDS = 3
_SENTINEL_SECONDS = 0.5


async def dial(target: Target, address: Address) -> AbstractConnection:
    """A connection that has logged in and has been seen to run a script."""
    options: dict[str, Any] = {
        "db": target.db,
        "protocol": 2,
        "socket_timeout": None,
        "driver_info": None,
        **target.login,
    }
    connection: AbstractConnection
    if target.layout == "unix":
        connection = UnixDomainSocketConnection(path=address.host, **options)
    else:
        kind = SSLConnection if target.tls else Connection
        connection = kind(**address._asdict(), socket_keepalive=True, **options, **target.tls or {})
    loads = [("SCRIPT", "LOAD", source) for source in SOURCES.values()]
    # ElastiCache Serverless refuses a script without a key.
    greeting = [*loads, ("EVAL", "", "1", "saar:greeting")]
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            await connection.send_packed_command(connection.pack_commands(greeting))
            for _ in loads:
                await connection.read_response()
            # A cluster checks the login's rights before it looks for the key's shard.
            with suppress(MovedError, AskError, ClusterDownError):
                await connection.read_response()
    except BaseException:
        await connection.disconnect(nowait=True)
        raise
    return connection


class Sentinels:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._primary: Address | None = None
        self._sentinel = Sentinel(
            target.addresses,
            sentinel_kwargs={
                "protocol": 2,
                "socket_timeout": _SENTINEL_SECONDS,
                "socket_connect_timeout": _SENTINEL_SECONDS,
                "ssl": bool(target.tls),
                **(target.tls or {}),
                **target.sentinel_login,
            },
        )

    async def dial_primary(self) -> AbstractConnection:
        # While no sentinel answers, the last known primary is the best there is.
        self._primary = await self._discover() or self._primary
        if self._primary is None:
            raise MasterNotFoundError(
                "no sentinel names a live primary; check their addresses, the primary's name "
                "and sentinel_password"
            )
        return await dial(self._target, self._primary)

    async def watch(self, on_failover: Callable[[], None]) -> None:
        """A replaced primary takes writes for some seconds more, and they are then thrown away."""
        while True:
            await asyncio.sleep(_SENTINEL_SECONDS)
            if await self._discover() not in (None, self._primary):
                on_failover()

    async def close(self) -> None:
        await self._sentinel.aclose()

    async def _discover(self) -> Address | None:
        with suppress(RedisError, OSError):
            return Address(*await self._sentinel.discover_master(self._target.service))
        return None
