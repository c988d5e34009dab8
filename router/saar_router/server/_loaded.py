"""What a router has loaded. A reload replaces it whole, so a request sees one version."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from saar_router.policy.routes import RoutingTable
from saar_router.resources.configuration import Configuration
from saar_router.server._callers.access import ApiKeys

if TYPE_CHECKING:
    from saar_router.server._callers.tokens import Tokens


@dataclass(frozen=True, slots=True)
class Loaded:
    configuration: Configuration = field(default_factory=Configuration)
    table: RoutingTable = field(default_factory=lambda: RoutingTable(Configuration(), {}))
    api_keys: ApiKeys | None = None
    tokens: "Tokens | None" = None
    ready: bool = False
    """A configuration has come, and its replicas have had their first probe."""

    @property
    def admits_anyone(self) -> bool:
        return self.api_keys is None and self.tokens is None
