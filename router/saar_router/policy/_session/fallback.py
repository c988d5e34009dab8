"""A fallback is not a choice: a session goes home once the pool that it had to leave serves."""

from msgspec.structs import replace

from saar_router.policy._selection.selectors import Opinion
from saar_router.policy._session.policies import POLICIES
from saar_router.policy._session.session_rules import Ruling, is_latched, reset_of
from saar_router.policy.outcome import Reason
from saar_router.policy.routes import Ref, Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Session
from saar_router.resources.decision import SessionPolicy

_STEADY_SECONDS = (0, 5, 20, 80, 300)
"""How long a pool must go without a failure before a session returns: the first time, and so on."""
_LONGEST_HOLD = 3
"""In multiples of that time. A busy pool is never quite free of failures."""
_FORGOTTEN_AFTER_SECONDS = 1800


def is_displaced(session: Session) -> bool:
    return session.home not in ("", session.pool)


def home_of(
    situation: Situation,
    route: Route,
    policy: SessionPolicy,
    session: Session,
    refs: list[Ref],
    opinion: Opinion,
) -> Ref | None:
    """The pool that the session is owed, unless a reset or a free preference outranks it."""
    if not is_displaced(session) or reset_of(situation, route, policy, session):
        return None
    home = next((ref for ref in refs if ref.name == session.home), None)
    is_free = opinion.urgent or POLICIES[policy].follows or not is_latched(route, session.home)
    return None if is_free and opinion.pick(refs) is not home else home


def send_home(
    situation: Situation, session: Session, home: Ref, candidates: list[Ref], ruling: Ruling
) -> Ruling:
    """Replaces `ruling` where the session is free to go."""
    current = next((ref for ref in candidates if ref.name == session.pool), None)
    if home not in candidates or current is None or ruling.reason is Reason.SAME_USER_TURN:
        return ruling
    needed = _STEADY_SECONDS[min(max(1, session.displacements), len(_STEADY_SECONDS)) - 1]
    away = situation.recall.now - session.displaced_at
    if needed and min(home.pool.steady_seconds, away) < needed and away < needed * _LONGEST_HOLD:
        return Ruling(current, Reason.FALLBACK_HOLD)
    return Ruling(home, Reason.FALLBACK_RETURN)


def remember_home(before: Session, after: Session, home: str) -> Session:
    """Counts a departure. The count outlasts the return, since that is how flapping shows."""
    is_recent = after.last_used - before.displaced_at < _FORGOTTEN_AFTER_SECONDS
    if not home or (home == after.pool and not is_recent):
        return replace(after, home="", displacements=0, displaced_at=0.0)
    if home == after.pool or (home == before.home and is_displaced(before)):
        return after
    earlier = before.displacements if home == before.home and is_recent else 0
    return replace(after, home=home, displacements=earlier + 1, displaced_at=after.last_used)
