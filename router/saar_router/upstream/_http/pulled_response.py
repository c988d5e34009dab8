"""A response whose body is pulled from another reader, which cannot say whether more has come."""

import asyncio
from abc import abstractmethod

from saar_router.upstream._http.response import ConnectionFault, PoolResponse


class PulledResponse(PoolResponse):
    def __init__(self, status: int, headers: dict[str, str]) -> None:
        self.status, self.headers, self.ended = status, headers, False
        self._ahead = b""

    @abstractmethod
    async def _pull(self) -> bytes:
        """Sets `ended`. It loses nothing when cancelled, and raises again once it has raised."""

    async def read_some(self) -> bytes:
        data, self._ahead = self._ahead, b""
        return data if data or self.ended else await self._pull()

    async def has_more_within(self, seconds: float) -> bool:
        try:
            async with asyncio.timeout(seconds):
                self._ahead = await self.read_some()
        except TimeoutError:
            return False
        except ConnectionFault:
            pass
        return True
