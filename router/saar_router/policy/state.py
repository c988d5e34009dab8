"""What the policy knows beyond the request: memory, and the pools as they are now.

Session and Owner are stored as they stand here. A new field needs a default, and no field may
change its name or meaning, so that stored records keep opening.
"""

import math
from dataclasses import dataclass, field

import msgspec

from saar_router.resources.pool import PoolSpec


class Shadow(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Where the session would be under the decision's shadow policy."""

    pool: str
    switches: int = 0


class Trail(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The last turn's state, from which Lookahead counts the move to the next."""

    preferred: str
    locked: bool
    run: int
    stage: int
    first_tokens: int
    """The size of the session's first prompt; 0 until its reply has told."""


class Session(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    pool: str
    replica: str = ""
    decision: str = ""
    phase: str = ""
    switches: int = 0
    turns: int = 0
    last_used: float = 0.0
    """When the last reply ended, by the memory's clock."""
    context_tokens: int = 0
    cached_share: float | None = None
    """The share of the last prompt that `replica` reported as cached, when it could be warm."""
    replay_id: str = ""
    demand: float | None = None
    open_loop: bool = False
    """The last reply called a tool."""
    compacted: bool = False
    """The history was compacted while that call was open."""
    unfinished: str = ""
    """Names the place in the conversation of a reply that called a tool and did not end."""
    streak: int = 0
    """Escalation's verdicts in a row."""
    shadow: Shadow | None = None
    trail: Trail | None = None
    home: str = ""
    """The pool that it last left only as a fallback. It is displaced while `pool` is another."""
    displacements: int = 0
    """How often it has lately had to leave `home`."""
    displaced_at: float = 0.0
    short_of: str = ""
    """The better pool that its last free turn preferred, which goes for that turn's tool loop."""
    drawn: tuple[tuple[str, str], ...] = ()
    """Each Learned decision that has served it, with the pool that it drew."""


class Owner(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Who issued a response id, an item, a tool call or a block of signed reasoning."""

    pool: str
    replica: str = ""
    decision: str = ""
    binding: bool = True
    """False when the issuing decision had this lock switched off."""
    foreign_until: str = ""
    """For reasoning: the digest of the last earlier block that another pool issued."""
    depth: int = 0
    """For a tool call: how many entries of the conversation came before it."""
    after_guess: bool = False
    """For a tool call: the turn that it answers reached this pool by a guess."""
    unfinished_at: float = 0.0
    """For a tool call whose turn could be resent elsewhere: its time, until its reply has ended."""
    claimants: int = 0
    """For a tool call: 1, or 2 once the store has seen another pool issue a call under its key."""
    broken: bool = False
    """For a tool call: its reply broke off, so the client will most likely resend the turn."""
    words: int = 0
    """For a tool call: a checksum of the first and the latest user words before it."""


@dataclass(slots=True, kw_only=True)
class Recall:
    """What memory holds for one turn."""

    now: float = 0.0
    session: Session | None = None
    call_owner: Owner | None = None
    call_owner_doubtful: bool = False
    """The record may be of an earlier call with the same id."""
    state_owner: Owner | None = None
    degraded: bool = False
    """Shared memory is unreachable, so this is only what one process knows."""


@dataclass(slots=True)
class Replica:
    id: str
    """Changes when the process behind it is known to have restarted."""
    url: str = ""
    healthy: bool = True
    draining: bool = False
    load: int = 0
    """This router's requests in flight."""
    usual_load: float = 0.0
    """The mean of `load` over the length of a few calls."""
    strikes: int = 0
    """Calls in a row that it failed or left unanswered."""
    resting: bool = False
    """Its last strike was only a moment ago."""
    paused: bool = False
    """It has said that it will not serve for now, so it gets only turns with nowhere else to go."""
    pause_cause: str = ""
    """Why. A fault of the account is still named after the pause, until a call is served."""

    @property
    def available(self) -> bool:
        return self.healthy and not self.paused

    starting: bool = False
    """Kubernetes has yet to call it ready, so a call is sure to fail."""


@dataclass(slots=True)
class Pool:
    name: str
    spec: PoolSpec
    replicas: list[Replica] = field(default_factory=list)
    context_length: int | None = None
    """From the spec, else as the backend reports it. None is unlimited."""
    failing_seconds: float = 0.0
    """How long every call to this pool has failed."""
    steady_seconds: float = math.inf
    """How long ago a call to this pool last failed."""
    load_failed: bool = False
    """It is an adapter that a replica could not load, so no turn should wait for one that can."""

    @property
    def host(self) -> str:
        """The pool whose replicas and queue this one uses: an adapter's base, else itself."""
        return self.spec.adapter.pool if self.spec.adapter else self.name
