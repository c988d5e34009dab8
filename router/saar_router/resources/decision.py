"""RoutingDecision: which requests go to which pools, and when a session may switch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from saar_router.resources.base import (
    Amount,
    Count,
    FromText,
    KeyRef,
    Keyword,
    Name,
    Resource,
    Schema,
    Share,
    Text,
    _DefaultOnRead,
)
from saar_router.resources.match import Match


class SelectorType(Keyword):
    HYBRID = "Hybrid"
    STATIC = "Static"
    RANDOM = "Random"
    CLASSIFIER = "Classifier"
    ESCALATION = "Escalation"
    STAGE = "Stage"
    LEARNED = "Learned"


class SessionPolicy(Keyword):
    SESSION_AWARE = "SessionAware"
    LOOKAHEAD = "Lookahead"
    USER_TURN = "UserTurn"
    STICKY = "Sticky"
    PER_REQUEST = "PerRequest"


class OwnerAction(Keyword):
    WAIT = "Wait"
    REROUTE = "Reroute"


class ModelRef(Schema):
    name: Name
    """The ModelPool's name."""

    min_demand: Share | None = None
    """Hybrid prefers this pool from this demand upward. Left out, thresholds spread evenly."""

    weight: Amount = 1
    """This pool's share of Random's choices, relative to the other weights."""

    fallback: bool = True
    """Whether this pool takes a turn merely because another is down or too small."""

    overflow_after_seconds: Annotated[float, Field(ge=0, le=3600)] | None = None
    """A free turn that would wait longer for this pool goes to a fallback. Left out, it waits."""

    description: Text | None = None
    """What this pool is good for, as Classifier's judge reads it."""


class Judge(Schema):
    pool: Name
    """The ModelPool that gives the verdicts. It reads the latest turns of each conversation."""

    timeout_seconds: Annotated[float, Field(gt=0, le=120)] = 5
    """How long a turn waits for a verdict. A late or failed verdict changes nothing."""


class Calibration(Schema):
    file: Text | None = None
    """The file's path, relative to the manifest. Not allowed in a cluster."""

    config_map_key_ref: KeyRef | None = None
    """The ConfigMap that holds the file. Works only in a cluster."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.file is None) == (self.config_map_key_ref is None):
            raise ValueError("needs exactly one of file and configMapKeyRef")
        return self


class Selector(Schema):
    type: Annotated[SelectorType, FromText] = SelectorType.HYBRID
    """How a turn's preferred pool is named."""

    calibration: Calibration | None = None
    """A file from `saar calibrate`, used in place of the default demand estimate."""

    judge: Judge | None = None
    """The judge that Classifier and Escalation ask."""

    confirmations: Annotated[int, Field(ge=1, le=100)] = 2
    """How many verdicts in a row make Escalation latch to the strongest pool."""

    escalate_mid_loop: bool = False
    """Let Escalation and Stage move up inside a tool loop, when its history is portable."""

    seed: int | None = None
    """Makes Random repeatable: the same session and turn get the same pool on every router."""

    success_value: Annotated[Amount, _DefaultOnRead] = 10
    """For Learned: what a successful session is worth, in the prices' currency. Left out, 10."""

    @model_validator(mode="after")
    def _settings_suit_type(self) -> Self:
        if self.type in (SelectorType.CLASSIFIER, SelectorType.ESCALATION) and not self.judge:
            raise ValueError(f"{self.type} needs judge.pool")
        if self.escalate_mid_loop and self.type not in (
            SelectorType.ESCALATION,
            SelectorType.STAGE,
        ):
            raise ValueError("escalateMidLoop needs the type Escalation or Stage")
        return self


class OwnerUnavailable(Schema):
    action: Annotated[OwnerAction, FromText] = OwnerAction.WAIT
    """Wait answers 503 with Retry-After. Reroute lets a tool loop go to another pool."""

    after_seconds: Amount = 0
    """How long the pool must have been failing before Reroute applies."""


class SessionRules(Schema):
    policy: Annotated[SessionPolicy, FromText] = SessionPolicy.SESSION_AWARE
    """When a session may leave its pool for the preferred one."""

    idle_timeout_seconds: Amount = 300
    """After this long since the last reply, the cache counts as cold and the choice is free."""

    tool_loop_hard_lock: bool = True
    """Send tool results to the pool that issued the call."""

    context_portability_hard_lock: bool = True
    """Send provider state, such as previous_response_id, to the replica that issued it."""

    decision_drift_reset: bool = True
    """Choose afresh when a session arrives from another decision."""

    prefix_cache_weight: Amount = 0.20
    """How much a warm prefix cache adds to the price of a switch, in quality."""

    switch_history_weight: Amount = 0.04
    """How much eight earlier switches add to the price of the next, in quality."""

    expected_turns: Count = 8
    """How many turns a session usually has. Early turns have more cache use ahead of them."""

    owner_unavailable: OwnerUnavailable = OwnerUnavailable()
    """What a tool loop does while its pool is down or overloaded."""

    latch_only: Annotated[list[Name], Field(min_length=1, max_length=32)] | None = None
    """The only pools that a session is kept on. On any other, each free turn is chosen afresh."""

    message_hash_fallback: bool = False
    """Key a session without an id on its first user message. Equal openings share a session."""

    cost_weight: Amount = 0.11
    """For Lookahead: the quality to give up on a turn to save its price on the dearest pool."""

    shadow_policy: Annotated[SessionPolicy, FromText] | None = None
    """Record what this policy would have done, without acting on it."""


class DecisionSpec(Schema):
    models: Annotated[list[Text], Field(min_length=1, max_length=64)] = ["auto"]
    """The model names that clients ask for. A * stands for any text."""

    priority: int = 0
    """Of the decisions that match, the highest wins; ties go to the first name."""

    matches: Annotated[list[Match], Field(max_length=64)] = []
    """The decision matches when all conditions of any one entry hold. Left out, always."""

    model_refs: Annotated[list[ModelRef], Field(min_length=1, max_length=32)]
    """The pools to choose from. Fallback stays among them."""

    selector: Selector = Selector()
    """Names the preferred pool for a turn."""

    session: SessionRules = SessionRules()
    """Says whether a session follows the preference or stays."""

    @model_validator(mode="after")
    def _consistent_refs(self) -> Self:
        names = [ref.name for ref in self.model_refs]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"modelRefs lists {repeated[0]} twice")
        if unlisted := [name for name in self.session.latch_only or () if name not in names]:
            raise ValueError(f"session.latchOnly names {unlisted[0]}, which modelRefs lacks")
        if self.selector.type is SelectorType.RANDOM and not any(r.weight for r in self.model_refs):
            raise ValueError("Random needs a modelRef with a weight above 0")
        return self

    @property
    def pool_names(self) -> list[str]:
        """Every pool that the decision refers to, its judge included."""
        judge = [self.selector.judge.pool] if self.selector.judge else []
        return list(dict.fromkeys([ref.name for ref in self.model_refs] + judge))


class RoutingDecision(Resource):
    """Which requests go to which pools, and when a session may switch."""

    kind: Literal["RoutingDecision"]
    spec: DecisionSpec
