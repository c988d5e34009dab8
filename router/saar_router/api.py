"""The Python names that new programs should use: read manifests, decide a turn, read a trace."""

from collections.abc import Sequence
from pathlib import Path

from saar_router.evaluation.replay import offline_table
from saar_router.memory._ledger.trace import Trace
from saar_router.policy.decide import decide
from saar_router.policy.outcome import Cause, Choice, Reason, Refusal
from saar_router.policy.routes import RoutingTable
from saar_router.policy.situation import Situation
from saar_router.policy.state import Owner, Recall, Session
from saar_router.policy.turn import Activity, Turn
from saar_router.resources.configuration import Configuration, ConfigurationError
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.files import FileLoad
from saar_router.resources.parsing import parse_resource
from saar_router.resources.pool import ModelPool

__all__ = [
    "Activity",
    "Cause",
    "Choice",
    "Configuration",
    "ConfigurationError",
    "ModelPool",
    "Owner",
    "Reason",
    "Recall",
    "Refusal",
    "RoutingDecision",
    "RoutingTable",
    "Session",
    "Situation",
    "Trace",
    "Turn",
    "decide",
    "offline_table",
    "parse_resource",
    "read_manifests",
]


def read_manifests(paths: Sequence[str | Path]) -> Configuration:
    """Reads files and folders. Raises ConfigurationError with every fault; no key is needed."""
    load = FileLoad([Path(path) for path in paths])
    if load.faults:
        raise ConfigurationError(*load.faults)
    return load.configuration
