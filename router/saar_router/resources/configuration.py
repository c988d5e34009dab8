"""A complete set of resources, with what they refer to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from saar_router.resources._caller import Caller
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import KINDS, AnyResource
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.pool import ModelPool


class ConfigurationError(Exception):
    def __init__(self, *faults: Finding | str) -> None:
        self.findings = tuple(Finding(message=f) if isinstance(f, str) else f for f in faults)
        self.faults = tuple(map(str, faults))
        super().__init__("\n".join(self.faults))


@dataclass(frozen=True, kw_only=True)
class Configuration:
    pools: Mapping[str, ModelPool] = field(default_factory=dict)
    decisions: Mapping[str, RoutingDecision] = field(default_factory=dict)
    callers: Mapping[str, Caller] = field(default_factory=dict)
    pool_keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Each pool's API key, by the pool's name, and its secret headers, as POOL/HEADER."""
    calibrations: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Each decision's calibration file, by the decision's name."""
    misspellings: Sequence[Finding] = field(default=(), compare=False)
    """What the files spell in a way that a cluster refuses."""

    def resources(self) -> Iterator[AnyResource]:
        for kind in KINDS.values():
            yield from kind.held_by(self).values()
