"""A decision's status, apart from its traffic."""

from collections.abc import Sequence

from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._status.conditions import conditions_for
from saar_operator.plan._status.pool_access import closed_pools
from saar_operator.plan._status.warning import warning_about
from saar_operator.plan._verdicts import PENDING, Verdict
from saar_operator.plan.snapshot import Snapshot
from saar_operator.status import DecisionStatus
from saar_router.cluster._contract.pods import condition
from saar_router.cluster._contract.report import Report
from saar_router.cluster._contract.routing_map import calibration_of
from saar_router.cluster._kube.kinds import Object
from saar_router.resources._kinds import Key
from saar_router.resources._references import missing_pools
from saar_router.resources._teams import callers_by_namespace, is_of_team
from saar_router.resources.configuration import ConfigurationError
from saar_router.resources.decision import RoutingDecision

_ACCEPTED = Verdict(True, "Accepted", "The spec is valid")
_NOT_ACCEPTED = Verdict(False, "NotAccepted", "See the condition Accepted")
_PROGRAMMED = Verdict(True, "Programmed", "Every ready router has loaded this generation")


def decision_status(
    item: Object,
    routing: Routing,
    snapshot: Snapshot,
    reports: Sequence[Report | None],
    now: str,
    name: str = "",
) -> DecisionStatus:
    """`reports` has one entry for each ready router: None if it did not answer.

    `name` is for a team's decision, which the routers know by more than its own.
    """
    key = Key("RoutingDecision", name or item["metadata"]["name"])
    if refusal := routing.refusals.get(key):
        verdicts = {"Accepted": refusal, "ResolvedRefs": _NOT_ACCEPTED, "Programmed": _NOT_ACCEPTED}
    else:
        decision = routing.decisions[key.name]
        poolless = _without_pools(decision, routing, snapshot) or _shut_out(decision, routing)
        verdicts = {
            "Accepted": _ACCEPTED,
            "ResolvedRefs": poolless or _resolved(decision, routing, snapshot),
            "Programmed": poolless or _programmed(item, reports),
            **warning_about(key, routing, () if is_of_team(decision) else decision.spec.models),
        }
    return DecisionStatus(
        observed_generation=item["metadata"]["generation"],
        conditions=conditions_for(item, verdicts, now),
    )


def _without_pools(
    decision: RoutingDecision, routing: Routing, snapshot: Snapshot
) -> Verdict | None:
    published = [ref.name for ref in decision.spec.model_refs if ref.name in routing.pools]
    if any(name in snapshot.pools for name in published):
        return None
    when = " once its deleted pools have drained" if published else ""
    consequence = f"Routers skip this decision{when}, since it has no pool"
    return _skipped_pools(decision, routing, snapshot, consequence)


def _callers_of(decision: RoutingDecision, routing: Routing) -> list[str]:
    if not is_of_team(decision):
        return []
    return callers_by_namespace(routing.callers.values())[decision.metadata.namespace]


def _shut_out(decision: RoutingDecision, routing: Routing) -> Verdict | None:
    pools = [ref.name for ref in decision.spec.model_refs if ref.name in routing.pools]
    callers = _callers_of(decision, routing)
    if any(routing.pools[pool].spec.admits(caller) for pool in pools for caller in callers):
        return None
    return closed_pools(pools, callers, routing, "Routers skip this decision, since it has no pool")


def _skipped_pools(
    decision: RoutingDecision, routing: Routing, snapshot: Snapshot, consequence: str
) -> Verdict | None:
    if missing := missing_pools(decision, snapshot.pools):
        causes = "; ".join(fault.detail for fault in missing)
        return Verdict(False, "PoolNotFound", f"{consequence}: {causes}")
    if refused := [name for name in decision.spec.pool_names if _is_skipped(name, routing)]:
        place = f"-n {snapshot.pools[refused[0]]['metadata']['namespace']} " * is_of_team(decision)
        command = f"kubectl {place}describe modelpool {' '.join(refused)}"
        return Verdict(False, "PoolNotAccepted", f"{consequence}. See: {command}")
    return None


def _resolved(decision: RoutingDecision, routing: Routing, snapshot: Snapshot) -> Verdict:
    if skipped := _skipped_pools(decision, routing, snapshot, "Routing skips a pool"):
        return skipped
    callers = _callers_of(decision, routing)
    if closed := closed_pools(decision.spec.pool_names, callers, routing, "Routing skips a pool"):
        return closed
    try:
        calibration_of(decision, snapshot.calibration_maps)
    except ConfigurationError as error:
        return Verdict(False, "InvalidCalibration", f"The default estimate is used: {error}")
    return Verdict(True, "ResolvedRefs", "Everything that the decision refers to exists")


def _is_skipped(pool: str, routing: Routing) -> bool:
    kept = routing.pools.get(pool)
    return kept is None or (kept.spec.cordoned and Key("ModelPool", pool) in routing.refusals)


def _programmed(item: Object, reports: Sequence[Report | None]) -> Verdict:
    generation = item["metadata"]["generation"]
    if not reports:
        return Verdict(False, "NoRouters", "No router pod is ready; check the router Deployment")
    if any(report and not report.has_loaded(item) for report in reports):
        return PENDING
    before = condition(item, "Programmed")
    # One lost answer says nothing against what was confirmed, and would rewrite every decision.
    confirmed = before.get("status") == "True" and before["observedGeneration"] == generation
    if all(reports) or confirmed:
        return _PROGRAMMED
    return Verdict(
        False, "RouterUnreachable", "A ready router does not answer; see the operator's log"
    )
