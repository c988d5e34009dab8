"""PodDisruptionBudgets that someone else has made. Kubernetes evicts no pod that has two."""

from collections.abc import Mapping

from saar_operator.plan._ownership import is_owned
from saar_operator.plan._workloads.naming import workload_name
from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster._kube.kinds import Object
from saar_router.resources.pool import ModelPool


def is_spoken_for(pool: ModelPool, pod_labels: Mapping[str, str], snapshot: Snapshot) -> bool:
    """Whether another budget covers the pool's pods, or has the name of one that it may lack."""
    spared_name = None if pool.spec.disruption else workload_name(pool.name)
    return any(
        name == spared_name or _selects(budget["spec"].get("selector"), pod_labels)
        for name, budget in snapshot.disruption_budgets.items()
        if not is_owned(budget, snapshot.pools[pool.name])
    )


def _selects(selector: Object | None, labels: Mapping[str, str]) -> bool:
    return (
        selector is not None
        and selector.get("matchLabels", {}).items() <= labels.items()
        and all(_holds(each, labels) for each in selector.get("matchExpressions", ()))
    )


def _holds(expression: Object, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(expression["key"]), expression.get("values")
    is_found = value in values if values else value is not None
    return is_found == (expression["operator"] in ("In", "Exists"))
