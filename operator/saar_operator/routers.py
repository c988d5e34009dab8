"""Asking the routers what they have loaded and how traffic is going."""

import asyncio
import logging
from collections.abc import Sequence
from typing import TypeVar

import aiohttp
import msgspec
from cachetools import TTLCache

from saar_router.cluster._contract.names import NEED_PATH, REPORT_PATH
from saar_router.cluster._contract.pods import is_ready, is_terminating, origin
from saar_router.cluster._contract.report import NeedReport, Report, Traffic
from saar_router.cluster._kube.kinds import Object

log = logging.getLogger(__name__)

ANSWER_SECONDS = 3
_REPEAT_WARNING_SECONDS = 15

_Answer = TypeVar("_Answer")


class Routers:
    def __init__(self, session: aiohttp.ClientSession, token: str | None) -> None:
        self._session = session
        self._headers = {"authorization": f"Bearer {token}"} if token else {}
        self._warned: TTLCache[str, bool] = TTLCache(1024, _REPEAT_WARNING_SECONDS)

    async def reports(self, pods: Sequence[Object], **query: str) -> list[Report | None]:
        """One for each ready router: None if it did not answer."""
        return await asyncio.gather(*(self._report(url, query) for url in _ready(pods)))

    async def needs(self, pods: Sequence[Object]) -> list[NeedReport | None]:
        """Likewise."""
        asked = (self._ask(url + NEED_PATH, {}, NeedReport) for url in _ready(pods))
        return await asyncio.gather(*asked)

    async def traffic(self, pods: Sequence[Object]) -> Traffic | None:
        """The routers share their counters, so the first answer will do."""
        for url in _ready(pods):
            report = await self._report(url, {"traffic": "true"})
            if report and report.traffic:
                return report.traffic
        return None

    async def _report(self, url: str, query: dict[str, str]) -> Report | None:
        return await self._ask(url + REPORT_PATH, query, Report)

    async def _ask(self, url: str, query: dict[str, str], kind: type[_Answer]) -> _Answer | None:
        try:
            async with self._session.get(
                url,
                params=query,
                headers=self._headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=ANSWER_SECONDS),
            ) as response:
                if response.ok:
                    return msgspec.json.decode(await response.read(), type=kind)
                cause = f"{response.status} {(await response.read())[:200]!r}"
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
            cause = repr(error)
        if url not in self._warned:
            self._warned[url] = True
            log.warning("No report from the router at %s: %s", url, cause)
        return None


def _ready(pods: Sequence[Object]) -> list[str]:
    serving = (pod for pod in pods if is_ready(pod) and not is_terminating(pod))
    return list(filter(None, map(origin, serving)))
