"""What metadata.namespace means in files: nothing, unless a Caller in them lists namespaces."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from saar_router.resources._caller import Caller
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import AnyResource, key_of
from saar_router.resources._teams import namespace_of, of_team
from saar_router.resources.configuration import ConfigurationError
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.parsing import parse_resource, suggest


class FileTeams:
    def __init__(self, manifests: Sequence[dict[Any, Any]]) -> None:
        self._listed: set[str] = set()
        self._platforms = {""}
        for manifest in manifests:
            if manifest.get("kind") != "RoutingDecision":
                self._platforms.add(namespace_of(manifest))
            if manifest.get("kind") == "Caller":
                with suppress(ConfigurationError):
                    caller = parse_resource(manifest)
                    assert isinstance(caller, Caller)
                    self._listed.update(caller.spec.namespaces)

    def parse(self, manifest: dict[Any, Any]) -> AnyResource:
        resource, namespace = parse_resource(manifest), namespace_of(manifest)
        if not isinstance(resource, RoutingDecision):
            return resource
        if namespace in self._listed:
            return of_team(resource, namespace)
        # Otherwise a slip of the pen would make a team's decision steer everybody.
        if self._listed and namespace not in self._platforms:
            message = f"no Caller lists {namespace}, and it is not the pools' namespace" + suggest(
                namespace, sorted(self._listed)
            )
            subject, field = key_of(resource), "metadata.namespace"
            raise ConfigurationError(Finding(subject=subject, field=field, message=message))
        return resource
