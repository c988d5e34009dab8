"""Shadow mode: where another policy would have sent a session, and what that would have cost."""

import msgspec
from msgspec.structs import replace

from saar_router.policy._lookahead.lookahead import has_cooled
from saar_router.policy._lookahead.plan import Plan
from saar_router.policy.outcome import Choice, Reason, ShadowChoice
from saar_router.policy.situation import Situation
from saar_router.policy.state import Session, Shadow


class ShadowTurn(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    policy: str
    pool: str
    reason: Reason
    switched: bool
    cost: float
    shortfall: float
    served_shortfall: float
    lookahead: Plan | None = None


def shadow_session(session: Session | None) -> Session | None:
    """The session as the shadow policy would remember it."""
    if session is None or session.shadow is None:
        return session
    pool, switches = session.shadow.pool, session.shadow.switches
    if pool == session.pool:
        return replace(session, switches=switches)
    return replace(session, pool=pool, switches=switches, cached_share=None, home="")


def follow_shadow(situation: Situation, choice: Choice) -> Shadow | None:
    """The shadow's place after this turn. A lock holds the shadow on the shadow's own pool."""
    policy = choice.route.rules.shadow_policy if choice.route else None
    if policy is None:
        return None
    session = situation.recall.session
    before = session and (session.shadow or Shadow(session.pool, session.switches))
    if choice.shadow is None:
        held = before and choice.locked and before.pool in situation.table.pools
        pool = before.pool if before and held else choice.pool.name
        choice.shadow = ShadowChoice(policy, pool, choice.reason)
    choice.shadow.switched = before is not None and before.pool != choice.shadow.pool
    return Shadow(choice.shadow.pool, (before.switches if before else 0) + choice.shadow.switched)


def price_shadow(
    situation: Situation,
    choice: Choice,
    *,
    prompt_tokens: int,
    cached_tokens: int | None,
    written_tokens: int,
    output_tokens: int,
) -> ShadowTurn | None:
    """The finished turn's tokens at the shadow pool's prices, after `accept`.

    The shadow gets the served turn's cache hits, where those say anything about its own pool.
    """
    shadow, before, pools = choice.shadow, situation.recall.session, situation.table.pools
    if shadow is None or choice.route is None or choice.session is None:
        return None
    cached, written = cached_tokens or 0, written_tokens
    no_evidence = shadow.pool != choice.pool.name if cached_tokens is None else choice.switched
    if shadow.switched and not choice.switched:
        cached, written = 0, cached + written
    elif (
        no_evidence
        and before
        and not (shadow.switched or has_cooled(situation, choice.route, before))
    ):
        kept = min(prompt_tokens, before.context_tokens)
        if before.cached_share is not None:
            kept = min(kept, round(before.cached_share * prompt_tokens))
        cached, written = max(cached, kept), max(0, min(written, prompt_tokens - kept))
    spec, trail = pools[shadow.pool].spec, choice.session.trail
    wanted = pools.get(trail.preferred if trail else "", choice.pool).spec.quality
    return ShadowTurn(
        policy=shadow.policy.value,
        pool=shadow.pool,
        reason=shadow.reason,
        switched=shadow.switched,
        cost=spec.price.cost(prompt_tokens, cached, output_tokens, written),
        shortfall=max(0, wanted - spec.quality),
        served_shortfall=max(0, wanted - choice.pool.spec.quality),
        lookahead=shadow.plan,
    )
