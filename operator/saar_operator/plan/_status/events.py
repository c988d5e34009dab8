"""The events that report a condition's transitions."""

from collections.abc import Iterator

from saar_operator.plan._ownership import reference_to
from saar_operator.plan._scaling.courses import AUTOSCALED, UNCHANGED
from saar_operator.plan._status.warning import WARNING
from saar_router.cluster._contract.names import OPERATOR
from saar_router.cluster._contract.pods import condition
from saar_router.cluster._kube.kinds import Object

_NO_FAULT = {
    "Asleep",
    "Waking",
    "Pending",
    "RollingOut",
    "ScaledToZero",
    "Starting",
    "WaitingForDrain",
}
_HEADLINES = {"Programmed", "Ready"}


def events_for(item: Object, status: Object, now: str) -> Iterator[Object]:
    """A fault that several conditions show makes one event as it comes, and one as it goes."""
    told = set()
    for after in status["conditions"]:
        before = condition(item, after["type"])
        has_mended = _is_well(after) and after["type"] != AUTOSCALED
        fault = before.get("reason") if has_mended else after["reason"]
        if _is_news(before, after) and fault not in told:
            told.add(fault)
            yield _event(item, after, now)


def _is_well(state: Object) -> bool:
    return bool(state["status"] == "True" and state["type"] != WARNING)


def _is_news(before: Object, after: Object) -> bool:
    if after["type"] == AUTOSCALED and after["reason"] == UNCHANGED.reason:
        return False
    if after["type"] in (WARNING, AUTOSCALED):
        return bool(after["message"] != before.get("message"))
    goes_without_saying = _is_well(after) and not before and after["type"] not in _HEADLINES
    return not goes_without_saying and after["reason"] not in (before.get("reason"), "Pending")


def _event(item: Object, state: Object, now: str) -> Object:
    metadata = item["metadata"]
    return {
        "metadata": {"generateName": f"{metadata['name'][:50].rstrip('.-')}-"},
        "involvedObject": {**reference_to(item), "namespace": metadata["namespace"]},
        "type": "Normal" if _is_well(state) or state["reason"] in _NO_FAULT else "Warning",
        "reason": state["reason"],
        "message": state["message"],
        "source": {"component": OPERATOR},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
