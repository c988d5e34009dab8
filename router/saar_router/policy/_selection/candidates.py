"""Which of a decision's pools can serve a turn."""

from saar_router.policy._selection.replicas import untried
from saar_router.policy.outcome import Cause, Refusal
from saar_router.policy.routes import Ref, Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool
from saar_router.policy.turn import Turn

ESTIMATE_MARGIN = 1.5
"""The size of a prompt is an estimate. Within this factor of a window, the backend decides."""

FAILED_REPLICAS_PER_POOL = 2
"""After this many, what is left of the retry budget goes to another pool."""

AGENT_OUTPUT_TOKENS = 8192
"""Agents ask for 32,000 tokens or so on every turn. A pool needs room for no more than this."""


def understands_state(turn: Turn, pool: Pool) -> bool:
    """Provider state cannot be translated, and stored state needs a store."""
    return turn.api in pool.spec.apis and (
        pool.spec.may_store_responses or not turn.has_stored_state
    )


def notes_will_do(turn: Turn) -> bool:
    """Whether a pool that cannot see may get a note in the place of each image.

    A client resends its history, so refusing an earlier image would end the session for good.
    """
    return turn.has_images and (turn.side_request is not None or not turn.brings_image())


def unsuited(turn: Turn, pool: Pool, *, with_notes: bool = False) -> Cause | None:
    """Why the pool cannot take such a turn, however healthy it is."""
    if not pool.spec.admits(turn.caller):
        return Cause.FORBIDDEN
    if turn.has_tools and not pool.spec.takes_tools:
        return Cause.NO_TOOLS
    if turn.has_images and not (with_notes or pool.spec.takes_images):
        return Cause.NO_IMAGES
    if turn.has_provider_state and not understands_state(turn, pool):
        return Cause.NO_STORE
    return Cause.UNTRANSLATABLE if pool.name in turn.untranslatable_for else None


def fits(situation: Situation, pool: Pool) -> bool:
    turn, window = situation.turn, pool.context_length
    if pool.name in situation.overflowed:
        return False
    if window is None:
        return True
    asked = turn.max_output_tokens
    needed = turn.context_tokens + (min(asked, AGENT_OUTPUT_TOKENS) if turn.has_tools else asked)
    return needed <= window and window > max(situation.overflowed.values(), default=0)


def surely_overflows(situation: Situation, pool: Pool) -> bool:
    window = pool.context_length
    return pool.name in situation.overflowed or (
        window is not None and situation.turn.context_tokens > window * ESTIMATE_MARGIN
    )


def is_ready(situation: Situation, pool: Pool) -> bool:
    if pool.name in situation.full:
        return False
    return len(situation.failed.get(pool.name, ())) < FAILED_REPLICAS_PER_POOL and any(
        replica.available and not replica.draining for replica in untried(situation, pool)
    )


def can_serve(situation: Situation, pool: Pool) -> bool:
    return not pool.spec.cordoned and fits(situation, pool) and is_ready(situation, pool)


def obstacle(situation: Situation, pool: Pool) -> str | None:
    """Why a pool is no candidate. None for one that is fit, but neither wanted nor a fallback."""
    if cause := unsuited(situation.turn, pool):
        return cause
    if pool.spec.cordoned:
        return "cordoned"
    if not fits(situation, pool):
        return Cause.TOO_LONG
    if pool.name in situation.full:
        return "full"
    return None if is_ready(situation, pool) else Cause.UNAVAILABLE


def suited(situation: Situation, route: Route) -> list[Ref] | Refusal:
    """The refs that may take such a turn, whatever their state and size.

    Those that cannot see its images are among them only when no other can serve.
    """
    turn = situation.turn
    causes = [unsuited(turn, ref.pool) for ref in route.refs]
    if turn.has_images and Cause.NO_IMAGES in causes:
        seeing = (ref for ref, cause in zip(route.refs, causes, strict=True) if cause is None)
        if not any(can_serve(situation, ref.pool) for ref in seeing) and notes_will_do(turn):
            causes = [unsuited(turn, ref.pool, with_notes=True) for ref in route.refs]
    if refs := [ref for ref, cause in zip(route.refs, causes, strict=True) if cause is None]:
        return refs
    cause = min(filter(None, causes), key=Cause.FORBIDDEN.__eq__, default=Cause.UNAVAILABLE)
    return Refusal(cause, route=route)


def uncordoned(situation: Situation, route: Route, refs: list[Ref]) -> list[Ref] | Refusal:
    session = situation.recall.session
    return (
        [ref for ref in refs if not ref.pool.spec.cordoned]
        # A cordoned pool keeps the sessions that have nowhere else to go.
        or [ref for ref in refs if session and ref.name == session.pool]
        or Refusal(Cause.UNAVAILABLE, route=route)
    )


def serving(situation: Situation, route: Route, refs: list[Ref]) -> list[Ref] | Refusal:
    """The refs that have room and a replica."""
    roomy = [ref for ref in refs if fits(situation, ref.pool)]
    if not roomy:
        largest = max(refs, key=lambda ref: ref.pool.context_length or float("inf")).pool
        if surely_overflows(situation, largest):
            return Refusal(Cause.TOO_LONG, largest, route)
        roomy = [ref for ref in refs if ref.pool.context_length == largest.context_length]
    return (
        [ref for ref in roomy if is_ready(situation, ref.pool)]
        # An ejected replica may have recovered, so trying one beats failing.
        or [ref for ref in roomy if any(not r.draining for r in untried(situation, ref.pool))]
        or Refusal(Cause.UNAVAILABLE, roomy[0].pool, route)
    )


def awaited(situation: Situation, refs: list[Ref]) -> list[Ref]:
    """When none serves: those that lack only a replica, and of them those that a turn wakes."""
    empty = [
        ref
        for ref in refs
        if fits(situation, ref.pool) and all(replica.draining for replica in ref.pool.replicas)
    ]
    return [ref for ref in empty if ref.pool.spec.autoscaling] or empty
