"""Following the RoutingDecisions in the teams' namespaces.

Each namespace has a task and a connection of its own, and rounds take what it saw last. So one
that is slow, huge or closed to the operator holds up no round.
"""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import aclosing
from dataclasses import replace
from http import HTTPStatus

import msgspec

from saar_operator.plan._team_namespace import (
    LARGEST_SPEC_BYTES,
    MOST_READ,
    NOT_LISTED,
    TeamNamespace,
)
from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster._contract.pods import condition, is_terminating
from saar_router.cluster._kube.api import Api, ApiError
from saar_router.cluster._kube.kinds import ROUTING_DECISION, Object

log = logging.getLogger(__name__)

PAGE_OBJECTS = 8
WATCH_SECONDS = 30
REST_SECONDS = 0.5
RETRY_SECONDS = 3


class Teams:
    def __init__(self, api: Api, on_change: Callable[[], None]) -> None:
        self._api = api
        self._on_change = on_change
        self._followers: dict[str, _Follower] = {}

    def added_to(self, snapshot: Snapshot, unwritable: Collection[str]) -> Snapshot:
        """Also starts and stops following, by the snapshot's Callers."""
        lists = (item["spec"].get("namespaces", ()) for item in snapshot.callers.values())
        wanted = {namespace for each in lists for namespace in each} - {self._api.namespace}
        for namespace in self._followers.keys() - wanted:
            if namespace in unwritable or _has_been_told(self._followers[namespace].seen):
                self._followers.pop(namespace).task.cancel()
        for namespace in wanted - self._followers.keys():
            self._followers[namespace] = _Follower(self._api, namespace, self._on_change)
        teams = {namespace: follower.seen for namespace, follower in self._followers.items()}
        for namespace in teams.keys() & unwritable:
            lacking = teams[namespace].lacking or "patch routingdecisions/status"
            teams[namespace] = teams[namespace]._replace(lacking=lacking)
        return replace(snapshot, teams=teams)


class _Follower:
    def __init__(self, api: Api, namespace: str, on_change: Callable[[], None]) -> None:
        self.seen = TeamNamespace()
        self._on_change = on_change
        self.task = asyncio.create_task(self._run(api, namespace))

    async def _run(self, home: Api, namespace: str) -> None:
        complaint = ""
        async with home.connect_anew(namespace) as api:
            while True:
                try:
                    await self._watch_until_change(api, await self._list(api))
                    complaint = ""
                except Exception as error:
                    if complaint != (complaint := str(error)):
                        log.warning("Will read the namespace %s again: %s", namespace, error)
                    await asyncio.sleep(RETRY_SECONDS)
                await asyncio.sleep(REST_SECONDS)

    async def _list(self, api: Api) -> str:
        decisions: dict[str, Object] = {}
        paging = {"limit": str(PAGE_OBJECTS), "continue": ""}
        while True:
            try:
                page, version, paging["continue"] = await api.page(ROUTING_DECISION, **paging)
            except ApiError as error:
                if error.status == HTTPStatus.FORBIDDEN:
                    self._see(TeamNamespace(lacking="list routingdecisions"))
                raise
            decisions |= {name: _slim(item) for name, item in page.items()}
            if not paging["continue"] or len(decisions) >= MOST_READ:
                break
        staying = {name: item for name, item in decisions.items() if not is_terminating(item)}
        self._see(TeamNamespace(staying, has_more=bool(paging["continue"])))
        return version

    async def _watch_until_change(self, api: Api, version: str) -> None:
        """A new status is taken as it comes, so that the next round does not write it again."""
        async with aclosing(api.watch(ROUTING_DECISION, version, WATCH_SECONDS)) as events:
            async for change, item in events:
                if change == "BOOKMARK":
                    continue
                decisions, name = self.seen.decisions or {}, item["metadata"]["name"]
                known = decisions.get(name)
                if change != "MODIFIED" or not known or _edition(known) != _edition(item):
                    return
                self.seen = self.seen._replace(decisions={**decisions, name: _slim(item)})

    def _see(self, seen: TeamNamespace) -> None:
        before, self.seen = self.seen, seen
        if _outline(before) != _outline(seen):
            self._on_change()


def _has_been_told(seen: TeamNamespace) -> bool:
    """A namespace that no Caller lists any more is followed until its decisions say so."""
    reasons = (
        condition(item, "Accepted").get("reason") for item in (seen.decisions or {}).values()
    )
    return all(reason == NOT_LISTED.reason for reason in reasons)


def _edition(item: Object) -> tuple[str, int]:
    return item["metadata"]["uid"], item["metadata"]["generation"]


def _outline(seen: TeamNamespace) -> object:
    editions = None if seen.decisions is None else set(map(_edition, seen.decisions.values()))
    return editions, seen.has_more, seen.lacking


def _slim(item: Object) -> Object:
    """Annotations and managed fields can be as large as a spec."""
    bulky = ("annotations", "labels", "managedFields")
    item["metadata"] = {key: value for key, value in item["metadata"].items() if key not in bulky}
    if len(msgspec.json.encode(item["spec"])) > LARGEST_SPEC_BYTES:
        del item["spec"]
    return item
