"""Warnings about one decision."""

from collections.abc import Iterator, Mapping

from saar_router._warnings.switch_price import priced_out
from saar_router.resources._findings import Finding
from saar_router.resources._kinds import key_of
from saar_router.resources.decision import (
    DecisionSpec,
    RoutingDecision,
    Selector,
    SelectorType,
    SessionPolicy,
)
from saar_router.resources.pool import ModelPool

_NAMING = (SelectorType.STATIC, SelectorType.RANDOM, SelectorType.CLASSIFIER)


def decision_warnings(
    decision: RoutingDecision, pools: Mapping[str, ModelPool]
) -> Iterator[Finding]:
    return (Finding(subject=key_of(decision), message=each) for each in _messages(decision, pools))


def _messages(decision: RoutingDecision, pools: Mapping[str, ModelPool]) -> Iterator[str]:
    spec = decision.spec
    if spec.session.policy is SessionPolicy.LOOKAHEAD and spec.selector.type in _NAMING:
        yield (
            "Lookahead weighs quality and cost alone, "
            f"so it may overrule the pool that {spec.selector.type} names"
        )
    if (
        spec.selector.type is SelectorType.LEARNED
        and spec.session.policy is SessionPolicy.LOOKAHEAD
    ):
        yield "Learned keeps each session on one pool, so Lookahead has nothing to plan"
    for setting in _unused_settings(spec):
        yield f"{spec.selector.type} ignores {setting}"
    if spec.selector.type is SelectorType.LEARNED:
        return
    if spec.session.policy is not SessionPolicy.SESSION_AWARE:
        return
    if _tells_equals_apart(spec, pools):
        yield (
            "its pools have the same quality, so no session gains by moving up; "
            "set spec.quality on them, or session.policy: UserTurn"
        )
    if move := priced_out(decision, pools):
        yield (
            f"a long session with a warm cache never moves from {move.current} to {move.better}: "
            f"the switch price is {move.price:.2f}, and the gain in quality only {move.gain:.2f}. "
            "To let each user message choose its pool, set session.policy: UserTurn"
        )


def _tells_equals_apart(spec: DecisionSpec, pools: Mapping[str, ModelPool]) -> bool:
    refs = [ref for ref in spec.model_refs if ref.name in pools]
    if len({pools[ref.name].spec.quality for ref in refs}) > 1:
        return False
    if spec.selector.type is SelectorType.CLASSIFIER:
        return len(refs) > 1
    thresholds = {ref.min_demand or 0 for ref in refs}
    return spec.selector.type is SelectorType.HYBRID and len(thresholds) > 1


def _unused_settings(spec: DecisionSpec) -> Iterator[str]:
    selector = spec.selector
    if selector.judge and selector.type not in (SelectorType.CLASSIFIER, SelectorType.ESCALATION):
        yield "selector.judge; set selector.type to Classifier or Escalation"
    is_valued = selector.success_value != Selector().success_value
    if is_valued and selector.type is not SelectorType.LEARNED:
        yield "selector.successValue; set selector.type to Learned"
    weights = {ref.weight for ref in spec.model_refs}
    if selector.type is not SelectorType.RANDOM and (selector.seed is not None or len(weights) > 1):
        yield "weight and selector.seed; set selector.type to Random"
