"""Writing status, only where it changed, and the events of its transitions."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection, Sequence
from http import HTTPStatus

from saar_operator.plan._status.events import events_for
from saar_router.cluster._kube.api import Api, ApiError
from saar_router.cluster._kube.kinds import EVENT, Kind, Object

log = logging.getLogger(__name__)

TRAFFIC_WRITES_PER_ROUND = 100
WRITES_AT_ONCE = 4
_WRITES_PER_TEAM = 16
"""In one round, so that a team that applies many decisions does not hold up the next."""


class StatusWriter:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._written_at: dict[str, float] = {}
        self.forbidden: set[str] = set()
        """The teams' namespaces in which the last round was not allowed to write."""
        self._slots = asyncio.Semaphore(WRITES_AT_ONCE)

    async def write(
        self, planned: Sequence[tuple[Object, Object]], now: str, teams: Collection[str] = ()
    ) -> bool:
        """Takes every object with the status that it should have; tells whether all went well.

        `teams` are the other namespaces that objects may be in.
        """
        uids = (item["metadata"]["uid"] for item, _ in planned)
        self._written_at = {uid: self._written_at.get(uid, 0) for uid in uids}
        urgent, traffic_only = [], []
        for item, status in planned:
            before = item.get("status", {})
            if before | {"traffic": None} != status | {"traffic": None}:
                urgent.append((item, status))
            elif before != status:
                traffic_only.append((item, status))
        traffic_only.sort(key=lambda pair: self._written_at[pair[0]["metadata"]["uid"]])
        first, later = _rationed(urgent, teams)
        due = first + traffic_only[:TRAFFIC_WRITES_PER_ROUND]
        forbidden_before, self.forbidden = self.forbidden, set()
        written = await asyncio.gather(*(self._write(*pair, now, teams) for pair in due))
        waiting = {item["metadata"]["namespace"] for item, _ in later} - self.forbidden
        return all(written) and not waiting and self.forbidden == forbidden_before

    async def _write(self, item: Object, status: Object, now: str, teams: Collection[str]) -> bool:
        kind, metadata = Kind(item["apiVersion"], item["kind"]), item["metadata"]
        is_teams, is_written = metadata["namespace"] in teams, False
        api = self._api.within(metadata["namespace"]) if is_teams else self._api
        try:
            async with self._slots:
                await api.set_status(kind, metadata, status)
                is_written = True
                self._written_at[metadata["uid"]] = time.monotonic()
                for event in events_for(item, status, now):
                    await api.create(EVENT, event)
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN and is_teams and not is_written:
                self.forbidden.add(api.namespace)  # The Caller's status reports it.
            elif error.status != HTTPStatus.NOT_FOUND:
                log.warning("Status of %s %s: %s", kind.name, metadata["name"], error)
                return False
        return True


_Writes = list[tuple[Object, Object]]


def _rationed(writes: _Writes, teams: Collection[str]) -> tuple[_Writes, _Writes]:
    """Those for this round, and those that must wait."""
    first: _Writes = []
    later: _Writes = []
    counts = Counter[str]()
    for item, status in writes:
        namespace = item["metadata"]["namespace"]
        counts[namespace] += namespace in teams
        (first if counts[namespace] <= _WRITES_PER_TEAM else later).append((item, status))
    return first, later
