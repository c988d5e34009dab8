"""Which of the teams' decisions the routers get.

They are planned after the platform's objects, and each namespace within a quota of its own. So
nothing that a team applies changes what is published for anyone else.
"""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from saar_operator.plan._publish import team_limits
from saar_operator.plan._publish.team_limits import Usage, check_quota
from saar_operator.plan._team_namespace import TeamNamespace
from saar_operator.plan._verdicts import Fault, Verdict
from saar_router.cluster._contract.routing_map import Entry
from saar_router.cluster._kube.kinds import Object
from saar_router.resources._kinds import Key
from saar_router.resources._references import shadowed_models
from saar_router.resources._teams import TeamDecision, is_of_team, team_name
from saar_router.resources.configuration import ConfigurationError


class Room(NamedTuple):
    """What the platform's objects leave to each namespace."""

    quota: Usage
    pool_names: Collection[str]
    has_embedder: bool


class _Weighed(NamedTuple):
    decision: TeamDecision
    usage: Usage


class TeamPlan:
    def __init__(
        self, namespace: str, seen: TeamNamespace, published: Mapping[Key, Entry], room: Room
    ) -> None:
        self.refusals: dict[str, Verdict] = {}
        self._room = room
        self._admitted: dict[str, _Weighed] = {}
        uids = {item["metadata"]["uid"] for item in (seen.decisions or {}).values()}
        for key, entry in published.items():
            if key.name.startswith(team_name(namespace, "")):
                with suppress(Fault):
                    kept = _weighed(entry)
                    # What cannot be read stays as it is, like all else while the operator is down.
                    if seen.decisions is None or kept.decision.metadata.uid in uids:
                        self._admit(kept)
        for item in sorted((seen.decisions or {}).values(), key=_age):
            self._offer(team_name(namespace, item["metadata"]["name"]), item)

    @property
    def decisions(self) -> list[TeamDecision]:
        return [each.decision for each in self._admitted.values()]

    def _offer(self, name: str, item: Object) -> None:
        try:
            if "spec" not in item:
                raise team_limits.over_quota(self._room.quota.size, "bytes")
            metadata = {key: item["metadata"][key] for key in _IDENTITY}
            manifest = {key: item[key] for key in ("apiVersion", "kind", "spec")}
            weighed = _weighed(Entry(json.dumps(manifest | {"metadata": metadata})))
            team_limits.check_settings(weighed.decision, has_embedder=self._room.has_embedder)
            if clashes := shadowed_models(weighed.decision, self._room.pool_names):
                raise Fault("NameConflict", clashes[0].detail)
            self._admit(weighed)
        except Fault as fault:
            kept = self._admitted.get(name)
            self.refusals[name] = fault.keeping(kept and kept.decision.metadata.generation)

    def _admit(self, weighed: _Weighed) -> None:
        after = self._admitted | {weighed.decision.name: weighed}
        check_quota((each.usage for each in after.values()), self._room.quota)
        self._admitted = after


_IDENTITY = ("name", "namespace", "uid", "generation")


def _age(item: Object) -> tuple[str, str]:
    return item["metadata"].get("creationTimestamp", ""), item["metadata"]["name"]


def _weighed(entry: Entry) -> _Weighed:
    if isinstance(outcome := _weigh(entry), Verdict):
        raise Fault(outcome.reason, outcome.message)
    return outcome


@lru_cache(maxsize=4096)
def _weigh(entry: Entry) -> _Weighed | Verdict:
    """Every round plans afresh, and must not compile a team's patterns each time."""
    try:
        instructions = team_limits.instructions_in(entry.manifest().get("spec"))
        decision = entry.resource()
    except ConfigurationError as error:
        return Fault.invalid(error).verdict
    except Fault as fault:
        return fault.verdict
    assert is_of_team(decision), "the entry states a namespace"
    return _Weighed(decision, team_limits.usage_of(decision, instructions))
