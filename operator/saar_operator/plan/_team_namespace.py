"""What the operator knows of a namespace that a Caller lists."""

from collections.abc import Mapping
from typing import NamedTuple

from saar_operator.plan._verdicts import Verdict
from saar_router.cluster._kube.kinds import Object

MOST_READ = 64
"""Decisions beyond these, by name, are not even read, so no team can fill the operator's memory."""
LARGEST_SPEC_BYTES = 128 * 1024

NOT_LISTED = Verdict(False, "NotListed", "No Caller lists this namespace, so this steers nobody")


class TeamNamespace(NamedTuple):
    decisions: Mapping[str, Object] | None = None
    """None while they cannot be read. A spec over LARGEST_SPEC_BYTES is left out."""
    has_more: bool = False
    lacking: str = ""
    """What the API server does not let the operator do there."""
