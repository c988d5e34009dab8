"""The status of each kind, as the operator writes it and the CRDs describe it."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from saar_router.resources.base import Schema


class Written(Schema):
    model_config = ConfigDict(validate_by_name=True)


class Condition(Written):
    type: str
    """The question that this condition answers."""

    status: Literal["True", "False", "Unknown"]
    """The answer."""

    reason: str
    """The cause, in one word."""

    message: str
    """The cause, and what to do about it."""

    observed_generation: int
    """The metadata.generation that this condition is about."""

    last_transition_time: Annotated[str, Field(json_schema_extra={"format": "date-time"})]
    """When the answer last changed."""


class Status(Written):
    observed_generation: int | None = None
    """The metadata.generation that the operator last saw."""

    conditions: (
        Annotated[
            list[Condition],
            Field(
                json_schema_extra={
                    "x-kubernetes-list-type": "map",
                    "x-kubernetes-list-map-keys": ["type"],
                }
            ),
        ]
        | None
    ) = None
    """A pool's Ready, ToolCalling, Autoscaled; a decision's Accepted, ResolvedRefs, Programmed."""


class PoolTraffic(Written):
    requests: int
    """Requests that the pool has taken."""

    sessions_pinned: int
    """Sessions that are on this pool and not idle."""

    cache_hit_percent: int
    """The share of prompt tokens that the pool reported as cached."""

    waiting_turns: int | None = None
    """Turns in the pool's queue, if it has one."""

    resident_sessions: int | None = None
    """Sessions whose cache the queue keeps, once the replicas have stated their KV cache."""

    kv_demand_percent: int | None = None
    """What resident and waiting sessions need, as a share of the replicas' KV cache."""


class PoolStatus(Status):
    replicas: int | None = None
    """A vllm pool's pods, without those that are draining. For an adapter, its base's replicas."""

    ready_replicas: int | None = None
    """How many of those are ready. For an adapter, how many hold it."""

    draining_replicas: int | None = None
    """Pods that are being removed and may still serve their sessions."""

    wanted_replicas: int | None = None
    """The count that autoscaling has set. The Autoscaled condition says why."""

    selector: str | None = None
    """The label selector of the pool's pods, for autoscalers."""

    traffic: PoolTraffic | None = None
    """Live figures over all routers. GitOps tools can ignore this field."""


class PoolShare(Written):
    name: str
    """The ModelPool's name."""

    requests: int
    """The decision's requests that went to this pool."""

    share_percent: int
    """Their share of the decision's requests."""


class PolicyResult(Written):
    switches: int
    """Turns that moved a session to another pool."""

    cost: float
    """In the currency of the pools' prices, without judge calls."""

    mean_shortfall: float
    """How far the quality fell below the preferred pool's, on average."""


class ShadowTraffic(Written):
    policy: str
    """The shadow policy. Each is counted apart."""

    turns: int
    """The turns that it has followed."""

    different_turns: int
    """Those that it would have sent to another pool."""

    estimated: PolicyResult
    """What the shadow policy would have done on the turns that it has followed."""

    served: PolicyResult
    """What happened on the same turns."""


class Outcomes(Written):
    sessions: int
    """The sessions of the last 30 days that count for this decision."""

    rated: int
    """How many of them have a rating."""

    success_percent: int | None = None
    """The share of the rated sessions that succeeded."""

    cost_per_session: float
    """In the currency of the pools' prices."""

    cost_per_success: float | None = None
    """The cost of a session, divided by the success rate."""

    summary: str | None = None
    """The success rate with its 95% interval, in one line for kubectl get."""


class DecisionTraffic(Written):
    requests: int
    """Requests that the decision has routed."""

    active_sessions: int
    """Sessions that were seen within the idle timeout."""

    switches: int
    """Turns that moved a session to another pool."""

    locked_turns: int
    """Turns that a tool loop or provider state held on their pool."""

    pools: list[PoolShare]
    """Where the requests went, the busiest pool first."""

    share: str
    """The same in one line, for kubectl get."""

    estimated_saving: float
    """What the strongest pool would have cost on every turn, its cache counted, less the cost."""

    saving_percent: int
    """The saving as a share of the baseline's cost."""

    short_percent: int | None = None
    """The share of turns that got less quality than they preferred, once any has been assessed."""

    shadow: ShadowTraffic | None = None
    """How session.shadowPolicy compares with the policy in force."""

    outcomes: Outcomes | None = None
    """Whether the sessions did their job, by the ratings sent to /v1/feedback."""


class DecisionStatus(Status):
    traffic: DecisionTraffic | None = None
    """Live figures over all routers. GitOps tools can ignore this field."""


class CallerTraffic(Written):
    spent: float
    """What the caller has spent in this period of its budget, in the currency of the prices."""

    spent_percent: int
    """That as a share of the budget's amount."""

    resets_at: str
    """When the next period begins, in UTC."""


class CallerStatus(Status):
    decisions: int | None = None
    """The RoutingDecisions in the caller's namespaces that are in force."""

    traffic: CallerTraffic | None = None
    """Live figures over all routers, if there is a budget. GitOps tools can ignore this field."""
