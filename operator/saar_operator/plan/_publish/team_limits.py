"""What one team's decisions may ask of the routers, which all teams share."""

import operator
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import re2
from pydantic import BaseModel

from saar_operator.plan._verdicts import Fault
from saar_router.cluster._contract.routing_map import CAPACITY_BYTES, entry_for
from saar_router.resources._teams import TeamDecision, conditions_of

OVER_QUOTA = "OverQuota"
SHORTEST_JUDGE_SECONDS = 1
LARGEST_NUMBER = 10**9
_COMPILE_BYTES = 2**20


class Usage(NamedTuple):
    decisions: int = 0
    size: int = 0
    patterns: int = 0
    instructions: int = 0
    examples: int = 0


MOST = Usage(decisions=32, size=64 * 1024, patterns=64, instructions=50_000, examples=128)
_UNITS = (
    "decisions",
    "bytes",
    "patterns (each regex, list of keywords, and * in models)",
    "RE2 instructions in their regexes",
    "similarTo examples",
)


def quota(namespaces: int, taken_bytes: int) -> Usage:
    """Teams share what the platform leaves, up to half of the ConfigMap, in equal parts."""
    room = min(CAPACITY_BYTES // 2, CAPACITY_BYTES - taken_bytes)
    return MOST._replace(size=min(MOST.size, room // namespaces // 1024 * 1024))


def check_quota(usages: Iterable[Usage], most: Usage) -> None:
    total = Usage()
    for usage in usages:
        total = Usage(*map(operator.add, total, usage))
    for used, allowed, unit in zip(total, most, _UNITS, strict=True):
        if used > allowed:
            raise over_quota(allowed, unit)


def over_quota(allowed: int, unit: str) -> Fault:
    message = f"The decisions of this namespace may hold {allowed:,} {unit} in all"
    return Fault(OVER_QUOTA, f"{message}; shorten or delete some")


def instructions_in(spec: object) -> int:
    """Reads the bare spec, since validating it would compile every regex, however large."""
    options = re2.Options()
    options.log_errors, options.max_mem = False, _COMPILE_BYTES
    total = 0
    for regex in _regexes(spec):
        try:
            total += re2.compile(regex.encode(), options).programsize
        except re2.error as error:
            # Validation explains the other faults.
            total += (MOST.instructions + 1) * (b"too large" in error.args[0])
        check_quota([Usage(instructions=total)], MOST)
    return total


def _regexes(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for each in node:
            yield from _regexes(each)
    elif isinstance(node, dict):
        if isinstance(node.get("regex"), str):
            yield node["regex"]
        yield from _regexes([node.get(key) for key in ("matches", "allOf", "not")])


def usage_of(decision: TeamDecision, instructions: int) -> Usage:
    conditions = list(conditions_of(decision))
    return Usage(
        decisions=1,
        size=len(entry_for(decision).line.encode()),
        patterns=sum(bool(each.regex) + bool(each.keywords) for each in conditions)
        + sum(name.count("*") for name in decision.spec.models),
        instructions=instructions,
        examples=sum(len(each.similar_to or ()) for each in conditions),
    )


def check_settings(decision: TeamDecision, *, has_embedder: bool) -> None:
    selector = decision.spec.selector
    if selector.calibration:
        cause = "selector.calibration, since routers cannot read this namespace's ConfigMaps"
    elif selector.judge and selector.judge.timeout_seconds < SHORTEST_JUDGE_SECONDS:
        cause = (
            f"a judge.timeoutSeconds under {SHORTEST_JUDGE_SECONDS}, "
            "since a late verdict counts against a replica that others use"
        )
    elif name := _outsized(selector, decision.spec.session, *decision.spec.model_refs):
        cause = f"{name} above {LARGEST_NUMBER:,}, since the routers' shared sums could overflow"
    elif not has_embedder and any(each.similar_to for each in conditions_of(decision)):
        cause = (
            "similarTo until a decision of the platform has it, "
            "since every router would wait for the embedding model"
        )
    else:
        return
    raise Fault("NotAllowed", f"A team's decision cannot have {cause}")


def _outsized(*parts: BaseModel) -> str | None:
    for part in parts:
        for name, value in part:
            if isinstance(value, int | float) and value > LARGEST_NUMBER and name != "seed":
                return type(part).model_fields[name].alias
    return None
