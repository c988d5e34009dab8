"""The kinds of object that SAAR reads and writes, as plain dictionaries."""

from typing import Any, NamedTuple

from saar_router.resources._kinds import KINDS
from saar_router.resources.base import API_VERSION

Object = dict[str, Any]


class Kind(NamedTuple):
    api_version: str
    name: str

    @property
    def plural(self) -> str:
        return f"{self.name.lower()}s"


CALLER = Kind(API_VERSION, "Caller")
CONFIG_MAP = Kind("v1", "ConfigMap")
DEPLOYMENT = Kind("apps/v1", "Deployment")
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget")
EVENT = Kind("v1", "Event")
MODEL_POOL = Kind(API_VERSION, "ModelPool")
POD = Kind("v1", "Pod")
ROUTING_DECISION = Kind(API_VERSION, "RoutingDecision")
SECRET = Kind("v1", "Secret")
SERVICE = Kind("v1", "Service")

RESOURCE_KINDS = [Kind(API_VERSION, name) for name in KINDS]
OPTIONAL_KINDS = (CALLER,)
"""Helm adds no CRD in an upgrade, so a cluster may lack these."""
