"""Which objects the routers get.

The plan starts from what is published and admits each change on its own. So a bad edit leaves the
object's last good generation in force, and of two objects that clash the newcomer is refused.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from saar_operator.plan._publish.secrets import pool_secrets
from saar_operator.plan._publish.served import as_served
from saar_operator.plan._publish.team_limits import quota
from saar_operator.plan._publish.teams import Room, TeamPlan
from saar_operator.plan._team_namespace import NOT_LISTED
from saar_operator.plan._verdicts import Fault, Verdict
from saar_operator.plan.snapshot import Snapshot
from saar_router._warnings import review
from saar_router.cluster._contract.pods import origin
from saar_router.cluster._contract.routing_map import (
    CAPACITY_BYTES,
    Entry,
    entry_for,
    read_entries,
)
from saar_router.cluster._kube.kinds import Object
from saar_router.resources._bases import misfit
from saar_router.resources._caller import Caller
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import KINDS, AnyResource, Key, key_of
from saar_router.resources._references import shadowed_models
from saar_router.resources._teams import (
    callers_by_namespace,
    conditions_of,
    is_team_name,
    team_name,
)
from saar_router.resources.configuration import Configuration, ConfigurationError
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.parsing import parse_resource
from saar_router.resources.pool import ModelPool


@dataclass
class Routing:
    pools: dict[str, ModelPool] = field(default_factory=dict)
    decisions: dict[str, RoutingDecision] = field(default_factory=dict)
    entries: dict[Key, Entry] = field(default_factory=dict)
    size: int = 0
    refusals: dict[Key, Verdict] = field(default_factory=dict)
    """Why an object's latest generation is not among the entries."""
    callers: dict[str, Caller] = field(default_factory=dict)

    def put(self, resource: AnyResource, snapshot: Snapshot) -> None:
        key = key_of(resource)
        entry = entry_for(
            as_served(resource, snapshot.pods_of(resource.name))
            if isinstance(resource, ModelPool)
            else resource
        )
        replaced = self.entries[key].line if key in self.entries else ""
        size = self.size + len(entry.line.encode()) - len(replaced.encode())
        if size > CAPACITY_BYTES:
            raise Fault(
                "ConfigurationTooLarge",
                "The routers' ConfigMap would pass 1 MiB; shorten or delete some objects",
            )
        self.size = size
        self.entries[key] = entry
        KINDS[key.kind].held_by(self)[key.name] = resource

    @cached_property
    def warnings(self) -> dict[Key | None, list[Finding]]:
        """By their subject. Ask only once the plan is complete."""
        in_force = Configuration(**{kind.attribute: kind.held_by(self) for kind in KINDS.values()})
        found: dict[Key | None, list[Finding]] = {}
        for warning in review.warnings(in_force, in_cluster=True):
            found.setdefault(warning.subject, []).append(warning)
        return found


def plan_routing(snapshot: Snapshot) -> Routing:
    routing, published = Routing(), _published(snapshot)
    for resource in _still_valid(published, snapshot):
        with suppress(Fault):
            routing.put(resource, snapshot)
    # Pools come last: of two newcomers that claim one name, the decision gets it.
    items = (item for kind in reversed(KINDS.values()) for item in kind.held_by(snapshot).values())
    for item in sorted(items, key=_adapters_last):
        try:
            resource = _parse(item)
            _check_references(resource, snapshot)
            _check_names(resource, routing, snapshot)
            _check_base(resource, routing)
            routing.put(resource, snapshot)
        except Fault as fault:
            key = Key(item["kind"], item["metadata"]["name"])
            kept = KINDS[key.kind].held_by(routing).get(key.name)
            state = ", cordoned" if isinstance(kept, ModelPool) and kept.spec.cordoned else ""
            routing.refusals[key] = fault.keeping(kept and kept.metadata.generation, state)
    _add_teams(routing, published, snapshot)
    return routing


def _published(snapshot: Snapshot) -> dict[Key, Entry]:
    try:
        return read_entries(snapshot.routing_map) if snapshot.routing_map else {}
    except ConfigurationError:
        return {}


def _add_teams(routing: Routing, published: dict[Key, Entry], snapshot: Snapshot) -> None:
    namespaces = callers_by_namespace(routing.callers.values()).keys() & snapshot.teams.keys()
    for namespace in snapshot.teams.keys() - namespaces:
        for name in snapshot.teams[namespace].decisions or ():
            routing.refusals[Key("RoutingDecision", team_name(namespace, name))] = NOT_LISTED
    if not namespaces:
        return
    room = Room(
        quota(len(namespaces), routing.size),
        routing.pools.keys() & snapshot.pools.keys(),
        any(c.similar_to for each in routing.decisions.values() for c in conditions_of(each)),
    )
    for namespace in sorted(namespaces):
        plan = TeamPlan(namespace, snapshot.teams[namespace], published, room)
        for decision in plan.decisions:
            routing.put(decision, snapshot)
        for name, refusal in plan.refusals.items():
            routing.refusals[Key("RoutingDecision", name)] = refusal


def _still_valid(published: dict[Key, Entry], snapshot: Snapshot) -> Iterator[AnyResource]:
    """What is published, less what was deleted. A deleted pool stays while its pods drain."""
    for key, entry in published.items():
        if is_team_name(key.name):
            continue
        try:
            resource = entry.resource()
        except ConfigurationError:
            continue
        item = KINDS[key.kind].held_by(snapshot).get(key.name)
        if item and item["metadata"]["uid"] == resource.metadata.uid:
            yield _without_missing_key(resource, snapshot)
        elif isinstance(resource, ModelPool) and any(map(origin, snapshot.pods_of(key.name))):
            yield _without_missing_key(_cordoned(resource), snapshot)


def _without_missing_key(resource: AnyResource, snapshot: Snapshot) -> AnyResource:
    """Withdrawing the pool would lift its locks, though a Secret may be gone only for a moment."""
    try:
        _check_references(resource, snapshot)
    except Fault:
        assert isinstance(resource, ModelPool) and resource.spec.external
        external = resource.spec.external
        plain = {name: text for name, text in external.headers.items() if isinstance(text, str)}
        keyless = external.model_copy(update={"api_key": None, "headers": plain})
        return _cordoned(resource, external=keyless)
    return resource


def _cordoned(pool: ModelPool, **changes: object) -> ModelPool:
    spec = pool.spec.model_copy(update={"cordoned": True, **changes})
    return pool.model_copy(update={"spec": spec})


def _parse(item: Object) -> AnyResource:
    try:
        return parse_resource(item)
    except ConfigurationError as error:
        raise Fault.invalid(error) from None


def _check_references(resource: AnyResource, snapshot: Snapshot) -> None:
    external = resource.spec.external if isinstance(resource, ModelPool) else None
    for header, source in external.secrets.items() if external else ():
        # The CRD refuses this for apiKey, but cannot look into a header's value.
        if header and source.env:
            message = "needs secretKeyRef; env is not allowed in a cluster"
            raise Fault("Invalid", f"spec.external.headers.{header}: {message}")
    pool_secrets(resource, snapshot.secrets)


def _check_names(resource: AnyResource, routing: Routing, snapshot: Snapshot) -> None:
    if isinstance(resource, RoutingDecision):
        if clashes := shadowed_models(resource, routing.pools.keys() & snapshot.pools.keys()):
            raise Fault("NameConflict", clashes[0].detail)
    elif isinstance(resource, ModelPool) and resource.name not in routing.pools:
        for decision in routing.decisions.values():
            if resource.name in decision.spec.models:
                raise Fault(
                    "NameConflict",
                    f"RoutingDecision {decision.name} serves a model of this name, "
                    "and the pool would take its requests; rename one",
                )


def _adapters_last(item: Object) -> tuple[bool, str]:
    """After their bases, and the oldest first where a base has no room for all."""
    is_adapter = "adapter" in item["spec"]
    return is_adapter, item["metadata"].get("creationTimestamp", "") if is_adapter else ""


def _check_base(resource: AnyResource, routing: Routing) -> None:
    if isinstance(resource, ModelPool) and (fault := misfit(resource, routing.pools)):
        raise Fault(fault.reason, f"spec.adapter: {fault.message}")
