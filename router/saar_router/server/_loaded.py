"""What a router has loaded. A reload replaces it whole, so a request sees one version."""

from dataclasses import dataclass, field

from saar_router.policy.routes import RoutingTable
from saar_router.resources.configuration import Configuration
from saar_router.server._callers.access import ApiKeys


@dataclass(frozen=True, slots=True)
class Loaded:
    configuration: Configuration = field(default_factory=Configuration)
    table: RoutingTable = field(default_factory=lambda: RoutingTable(Configuration(), {}))
    api_keys: ApiKeys | None = None
    ready: bool = False
    """A configuration has come, and its replicas have had their first probe."""
