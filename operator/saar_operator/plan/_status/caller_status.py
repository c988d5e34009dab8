"""A Caller's status, apart from its traffic."""

from collections.abc import Iterator, Sequence

from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._status.conditions import conditions_for
from saar_operator.plan._status.decision_status import _ACCEPTED, _NOT_ACCEPTED, _programmed
from saar_operator.plan._status.pool_access import closed_pools
from saar_operator.plan._status.warning import warning_about
from saar_operator.plan._team_namespace import MOST_READ, TeamNamespace
from saar_operator.plan._verdicts import Verdict
from saar_operator.plan.snapshot import Snapshot
from saar_operator.status import CallerStatus
from saar_router.cluster._contract.pods import condition
from saar_router.cluster._contract.report import Report, Traffic
from saar_router.cluster._kube.kinds import Object
from saar_router.resources._caller import Budget, Caller
from saar_router.resources._kinds import Key
from saar_router.resources._references import missing_pools
from saar_router.resources._teams import is_of_team

_WITHIN_BUDGET, _WATCHED = "WithinBudget", "NamespacesWatched"


def caller_status(
    item: Object,
    routing: Routing,
    snapshot: Snapshot,
    reports: Sequence[Report | None],
    traffic: Traffic | None,
    now: str,
) -> CallerStatus:
    key, decisions = Key("Caller", item["metadata"]["name"]), None
    if refusal := routing.refusals.get(key):
        verdicts = {"Accepted": refusal, "ResolvedRefs": _NOT_ACCEPTED, "Programmed": _NOT_ACCEPTED}
    else:
        caller = routing.callers[key.name]
        verdicts = {
            "Accepted": _ACCEPTED,
            "ResolvedRefs": _resolved(caller, routing),
            "Programmed": _programmed(item, reports),
        }
        if caller.spec.budget and (within := _within_budget(item, caller.spec.budget, traffic)):
            verdicts[_WITHIN_BUDGET] = within
        if namespaces := caller.spec.namespaces:
            verdicts[_WATCHED] = _watched(item, namespaces, snapshot)
            of_teams = filter(is_of_team, routing.decisions.values())
            decisions = sum(each.metadata.namespace in namespaces for each in of_teams)
        verdicts |= warning_about(key, routing)
    return CallerStatus(
        observed_generation=item["metadata"]["generation"],
        conditions=conditions_for(item, verdicts, now),
        decisions=decisions,
    )


def _as_before(item: Object, name: str) -> Verdict | None:
    if before := condition(item, name):
        return Verdict(before["status"] == "True", before["reason"], before["message"])
    return None


def _resolved(caller: Caller, routing: Routing) -> Verdict:
    consequence = "budget.downgradeTo skips a pool"
    if missing := missing_pools(caller, routing.pools):
        causes = "; ".join(fault.detail for fault in missing)
        return Verdict(False, "PoolNotFound", f"{consequence}: {causes}")
    return closed_pools(caller.spec.pool_names, [caller.name], routing, consequence) or Verdict(
        True, "ResolvedRefs", "Everything that the caller refers to exists"
    )


def _within_budget(item: Object, budget: Budget, traffic: Traffic | None) -> Verdict | None:
    """Without new figures it stays as it was. No message holds one, or it would not rest."""
    if traffic is None:
        return _as_before(item, _WITHIN_BUDGET)
    if (figures := traffic.callers.get(item["metadata"]["name"])) is None:
        return None
    if figures.spent < figures.amount:
        return Verdict(True, "WithinBudget", "Some of the budget is left")
    pools = ", ".join(budget.downgrade_to)
    outcome = f"go to {pools}" if pools else "are refused"
    message = f"The budget is spent, so free turns {outcome} until {figures.resets_at}"
    return Verdict(False, "BudgetSpent", message)


def _watched(item: Object, namespaces: Sequence[str], snapshot: Snapshot) -> Verdict:
    troubles = list(_troubles(item, namespaces, snapshot))
    is_reading = any(each.reason == "Pending" for each in troubles)
    # An operator that has just started would otherwise rewrite every Caller.
    is_known = condition(item, _WATCHED).get("observedGeneration") == item["metadata"]["generation"]
    if is_reading and is_known and (before := _as_before(item, _WATCHED)):
        return before
    if troubles:
        return troubles[0]._replace(message="\n".join(each.message for each in troubles))
    return Verdict(True, "Watched", "The operator follows the decisions in every listed namespace")


def _troubles(item: Object, namespaces: Sequence[str], snapshot: Snapshot) -> Iterator[Verdict]:
    for namespace in dict.fromkeys(namespaces):
        seen = snapshot.teams.get(namespace, TeamNamespace())
        if namespace == item["metadata"]["namespace"]:
            message = f"{namespace} is SAAR's own namespace, whose decisions steer every caller"
            yield Verdict(False, "OwnNamespace", f"{message}; remove it from spec.namespaces")
        elif seen.lacking:
            frozen = ", so its decisions stay as they were" if seen.decisions is None else ""
            yield Verdict(
                False,
                "Forbidden",
                f"The operator may not {seen.lacking} in the namespace {namespace}{frozen}. "
                "Create the namespace if need be, and add it to the chart's value teamNamespaces",
            )
        elif seen.decisions is None:
            message = f"The operator has yet to read {namespace}; if that lasts, see its log"
            yield Verdict(False, "Pending", message)
        elif seen.has_more:
            message = f"Only the first {MOST_READ} decisions in {namespace}, by name, are read"
            yield Verdict(False, "TooManyDecisions", f"{message}; delete some")
