"""How a session's memory changes: first with the choice, then with the reply."""

from msgspec.structs import replace

from saar_router.policy._session.fallback import remember_home
from saar_router.policy._session.policies import POLICIES
from saar_router.policy._session.shadow import follow_shadow
from saar_router.policy.outcome import Choice
from saar_router.policy.routes import Ref, Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool, Session
from saar_router.policy.turn import SideRequest


def remember_choice(situation: Situation, choice: Choice) -> None:
    """The last step of `decide`: completes the choice with what it means for the session."""
    turn, recall, route = situation.turn, situation.recall, choice.route
    before = recall.session
    if before:
        choice.idle_seconds = max(0, recall.now - before.last_used)
    choice.beside_session = bool(turn.side_request)
    if situation.contended:
        return
    if turn.side_request:
        if turn.side_request is SideRequest.COMPACTION and before and before.open_loop:
            choice.session = replace(before, compacted=True)
        return

    decision = route.name if route else ""
    if before is None:
        owner = recall.state_owner or recall.call_owner
        first_decision = owner.decision if owner and choice.locked else decision
        before = Session(pool=choice.pool.name, decision=first_decision or decision)
    pool, replica = choice.pool.name, choice.replica.id
    if choice.locked and route and not POLICIES[route.rules.policy].resets:
        # Another branch's lock does not undo the first choice.
        pool, replica = before.pool, replica if pool == before.pool else before.replica
    choice.switched = pool != before.pool and not choice.locked
    # Inside a lock the decision stays as it was, so that drift shows at the next free turn.
    streak = before.streak if choice.locked or decision == before.decision else 0
    session = replace(
        before,
        pool=pool,
        replica=replica,
        decision=before.decision if choice.locked else decision,
        phase=choice.phase.value,
        switches=before.switches + choice.switched,
        last_used=recall.now,
        cached_share=before.cached_share if (pool, replica) == _place(before) else None,
        demand=before.demand if choice.demand is None else choice.demand,
        streak=streak if choice.streak is None else choice.streak,
        shadow=follow_shadow(situation, choice),
        short_of=short_of(choice.preferred, choice.pool) if choice.preferred else before.short_of,
    )
    if route and choice.draw:
        session = _with_draw(session, route, choice.draw.pool)
    if choice.home or (before.home and choice.home is not None):
        session = remember_home(before, session, choice.home)
    choice.session = session


def _with_draw(session: Session, route: Route, pool: str) -> Session:
    """The first draw stands for as long as the decision lists its pool."""
    drawn = dict(session.drawn)
    if any(ref.name == drawn.get(route.name) for ref in route.refs):
        return session
    return replace(session, drawn=tuple((drawn | {route.name: pool}).items()))


def short_of(preferred: Ref, served: Pool) -> str:
    return preferred.name if preferred.quality > served.spec.quality else ""


def remember_reply(
    before: Session | None,
    chosen: Session,
    *,
    now: float,
    replay_id: str,
    called_tool: bool,
    prompt_tokens: int,
    cached_tokens: int | None,
) -> Session:
    """The session after a reply that the client can act on.

    A reply that broke off earlier leaves no such mark, so a resent request counts once.
    """
    cached_share = chosen.cached_share
    if cached_tokens is not None and prompt_tokens:
        reported = min(1, cached_tokens / prompt_tokens)
        # A replica's first turn can miss however good its cache is, so only a hit counts there.
        if reported > 0.5 or (before and _place(before) == _place(chosen)):
            cached_share = reported
    return replace(
        chosen,
        turns=chosen.turns + 1,
        last_used=now,
        context_tokens=prompt_tokens,
        cached_share=cached_share,
        replay_id=replay_id,
        open_loop=called_tool,
        compacted=False,
    )


def _place(session: Session) -> tuple[str, str]:
    return session.pool, session.replica
