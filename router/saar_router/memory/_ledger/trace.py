"""The record of one turn: a replay trace, and a line of the routing log.

It holds no text of the conversation. Within one `version`, fields are only ever added.
"""

import msgspec

from saar_router.policy._learned.draw import Draw
from saar_router.policy._lookahead.plan import Plan
from saar_router.policy._session.price import SwitchPrice
from saar_router.policy._session.shadow import ShadowTurn
from saar_router.policy._spent import SpentBudget

TRACE_VERSION = 1


class Candidate(msgspec.Struct, gc=False):
    pool: str
    quality: float
    min_demand: float


class LeftOut(msgspec.Struct, gc=False):
    """A pool of the decision that could not take the turn."""

    pool: str
    cause: str
    """`cordoned`, `full`, or the code of the error that the turn would get there."""


class Attempt(msgspec.Struct, gc=False):
    """A call that a pool did not accept."""

    pool: str
    replica: str
    status: int
    error: str
    fault: str = ""
    """What kind of error it was, such as `rate_limit`, `key` or `pool_timeout`."""


class JudgeCall(msgspec.Struct, gc=False):
    pool: str
    verdict: str | None = None
    error: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0.0
    latency_ms: float = 0.0
    usage_estimated: bool = False


class QueueStop(msgspec.Struct, gc=False):
    """A turn's way through the queue of a pool."""

    pool: str
    outcome: str = ""
    """Why it went to its replica, or why it went to none."""
    waited_ms: float = 0.0
    held_for: str | None = None
    resent: bool = False
    """It took the place of an earlier request that had left the line."""


class Trace(msgspec.Struct, kw_only=True):
    version: int = TRACE_VERSION
    id: str
    time: str
    """When the request came, in ISO 8601 and UTC."""
    caller: str = ""
    user: str = ""
    """A JWT's subject, or what a key's holder stated in x-saar-user."""
    session_id: str = ""
    agent_id: str = ""
    traceparent: str = ""
    """The request's W3C trace context, if it sent a valid one."""
    api: str = ""
    requested_model: str = ""
    stream: bool = False
    side_request: str | None = None
    has_tool_results: bool = False
    context_tokens: int = 0
    """The router's estimate of the prompt."""

    decision: str = ""
    selector: str = ""
    policy: str = ""
    pool: str = ""
    replica: str = ""
    previous_pool: str | None = None
    phase: str = ""
    reason: str = ""
    locked: bool = False
    switched: bool = False
    turn: int = 0
    """How many turns the session had before."""
    confidence: float = 1.0
    demand: float | None = None
    demand_stated: bool = False
    """It came from x-saar-demand."""
    preferred: str | None = None
    """What the selector wanted, even if that was no candidate."""
    fell_short: bool = False
    """It got less quality than it preferred. A tool loop prefers what its opening turn did."""
    home: str | None = None
    """The pool that the session is to return to, having left it only as a fallback."""
    candidates: list[Candidate] = []
    left_out: list[LeftOut] = []
    switch_price: SwitchPrice | None = None
    idle_seconds: float | None = None
    idle_timeout_seconds: float | None = None
    escalation_streak: int | None = None
    lookahead: Plan | None = None
    draw: Draw | None = None
    """How Learned came to its preference."""
    shadow: ShadowTurn | None = None
    judge_calls: list[JudgeCall] = []
    memory_degraded: bool = False
    spent_budget: SpentBudget | None = None
    budget_wait_ms: float = 0.0
    """How long it waited for its caller's open requests to be settled."""

    queue: list[QueueStop] = []
    failed_attempts: list[Attempt] = []
    pool_api: str = ""
    dropped_reasoning: bool = False
    dropped_images: bool = False
    changes: list[str] = []
    """The settings of the request that its pool got otherwise or not at all, in words."""
    status: int = 0
    """What the client got; 499 when it hung up first, 0 in a dry run."""
    error: str | None = None
    called_tool: bool = False
    prompt_tokens: int = 0
    cached_tokens: int | None = None
    cache_creation_tokens: int = 0
    completion_tokens: int = 0
    usage_estimated: bool = False
    """The pool did not report all of these counts, so the router estimated the rest."""
    cost: float = 0.0
    """Judge calls included."""
    baseline_pool: str = ""
    baseline_cost: float = 0.0
    """The cost had the decision's strongest pool served the whole session, with its cache."""
    overhead_ms: float = 0.0
    """From the end of the request to the first call to a pool, less any wait in a queue."""
    first_byte_ms: float | None = None
    latency_ms: float = 0.0

    @property
    def is_turn(self) -> bool:
        """Embeddings and text completions belong to no conversation."""
        return self.api not in ("embeddings", "completions")

    @property
    def lacks_session(self) -> bool:
        return not self.session_id and self.is_turn
