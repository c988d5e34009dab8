"""Conditions, whose times move only on a transition, and the events that report those."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from saar_operator.status import Condition
from saar_router.cluster._contract.names import OPERATOR
from saar_router.cluster._contract.pods import condition
from saar_router.cluster._kube.kinds import Object

LONGEST_MESSAGE = 1024
"""The most that an Event may hold."""

_NO_FAULT = {"Pending", "RollingOut", "ScaledToZero", "Starting", "WaitingForDrain"}
_HEADLINES = {"Programmed", "Ready"}


class Verdict(NamedTuple):
    holds: bool
    reason: str
    message: str


PENDING = Verdict(
    False, "Pending", "A router has yet to load this generation; if that lasts, see its log"
)


class Fault(Exception):
    """Why an object, or a part of it, cannot take effect."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.verdict = Verdict(False, reason, message)


def conditions_for(item: Object, verdicts: Mapping[str, Verdict], now: str) -> list[Condition]:
    def stamped(name: str, verdict: Verdict) -> Condition:
        before = condition(item, name)
        unchanged = before.get("status") == str(verdict.holds)
        return Condition(
            type=name,
            status="True" if verdict.holds else "False",
            reason=verdict.reason,
            message=verdict.message[:LONGEST_MESSAGE],
            observed_generation=item["metadata"]["generation"],
            last_transition_time=before["lastTransitionTime"] if unchanged else now,
        )

    return [stamped(name, verdict) for name, verdict in verdicts.items()]


def events_for(item: Object, status: Object, now: str) -> Iterator[Object]:
    for after in status["conditions"]:
        before = condition(item, after["type"])
        holds = after["status"] == "True"
        goes_without_saying = holds and not before and after["type"] not in _HEADLINES
        if goes_without_saying or after["reason"] in (before.get("reason"), "Pending"):
            continue
        metadata = item["metadata"]
        yield {
            "metadata": {"generateName": f"{metadata['name'][:50].rstrip('.-')}-"},
            "involvedObject": {
                **reference_to(item),
                "namespace": metadata["namespace"],
            },
            "type": "Normal" if holds or after["reason"] in _NO_FAULT else "Warning",
            "reason": after["reason"],
            "message": after["message"],
            "source": {"component": OPERATOR},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }


def reference_to(item: Object) -> Object:
    return {
        "apiVersion": item["apiVersion"],
        "kind": item["kind"],
        "name": item["metadata"]["name"],
        "uid": item["metadata"]["uid"],
    }
