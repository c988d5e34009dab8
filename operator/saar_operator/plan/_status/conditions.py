"""Conditions, whose times move only on a transition."""

import re
from collections.abc import Mapping

from saar_operator.plan._verdicts import Verdict
from saar_operator.status import Condition
from saar_router.cluster._contract.pods import condition
from saar_router.cluster._kube.kinds import Object

LONGEST_MESSAGE = 1024
"""The most that an Event may hold."""

_COMMAND = re.compile(r"\bkubectl (?!(.* )?-n ).*")
"""A command ends its message. It gets the object's namespace, unless it names one."""


def conditions_for(item: Object, verdicts: Mapping[str, Verdict], now: str) -> list[Condition]:
    def stamped(name: str, verdict: Verdict) -> Condition:
        before = condition(item, name)
        unchanged = before.get("status") == str(verdict.holds)
        message = _COMMAND.sub(rf"\g<0> -n {item['metadata']['namespace']}", verdict.message)
        return Condition(
            type=name,
            status="True" if verdict.holds else "False",
            reason=verdict.reason,
            message=message[:LONGEST_MESSAGE],
            observed_generation=item["metadata"]["generation"],
            last_transition_time=before["lastTransitionTime"] if unchanged else now,
        )

    return [stamped(name, verdict) for name, verdict in verdicts.items()]
