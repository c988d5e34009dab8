"""What a finished turn teaches Lookahead. None of this runs before the request is sent on."""

import dataclasses

from msgspec.structs import replace

from saar_router.policy._lookahead.habits import State, move_field, turn_counts
from saar_router.policy._lookahead.lookahead import has_cooled, state_of
from saar_router.policy._selection.selectors import for_demand, turn_demand
from saar_router.policy.outcome import Choice
from saar_router.policy.routes import Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Trail
from saar_router.resources.decision import SelectorType, SessionPolicy


def learns(route: Route) -> bool:
    return SessionPolicy.LOOKAHEAD in (route.rules.policy, route.rules.shadow_policy)


def with_trail(situation: Situation, choice: Choice) -> Choice:
    """The choice with the turn's state in its session. A locked turn's demand is estimated here."""
    session, before = choice.session, situation.recall.session
    if session is None or situation.turn.side_request:
        return choice
    route = situation.table.routes.get(session.decision)
    if not (route and route.refs and (learns(route) or route.rules.shadow_policy)):
        if session.trail:
            return dataclasses.replace(choice, session=replace(session, trail=None))
        return choice
    earlier, demand = before.trail if before else None, choice.demand
    if choice.preferred:
        preferred = choice.preferred.name
    elif route.selector.type is SelectorType.HYBRID:
        demand = turn_demand(situation, route)
        preferred = for_demand(route.refs, demand).name
    else:
        preferred = earlier.preferred if earlier else choice.pool.name
    state = state_of(before, preferred, locked=choice.locked)
    first_tokens = (earlier and earlier.first_tokens) or (before.context_tokens if before else 0)
    session = replace(session, trail=Trail(*state, first_tokens))
    return dataclasses.replace(choice, session=session, demand=demand)


def lessons(
    situation: Situation,
    choice: Choice,
    *,
    prompt_tokens: int,
    cached_tokens: int | None,
    output_tokens: int,
) -> dict[str, dict[str, float]]:
    """The amounts to add, by decision and field, after `with_trail`."""
    turn, session, before = situation.turn, choice.session, situation.recall.session
    # Without identity every turn would look like a whole session.
    if not (session and session.trail and turn.session_key) or turn.side_request:
        return {}
    routes, trail = situation.table.routes, session.trail
    state, route = _state(trail), routes[session.decision]
    learnt: dict[str, dict[str, float]] = {}
    if learns(route):
        warm = bool(
            before and before.pool == choice.pool.name and not has_cooled(situation, route, before)
        )
        prompt = prompt_tokens or turn.context_tokens
        if cached_tokens is not None and prompt_tokens:
            share = cached_tokens / prompt_tokens
        else:
            share = warm * turn.history_tokens / max(1, turn.context_tokens)
        learnt[route.name] = turn_counts(
            state,
            choice.pool.name,
            warm=warm,
            cached_share=min(1, share),
            growth=prompt / trail.first_tokens if trail.first_tokens else 1,
            prompt_tokens=turn.context_tokens,
            output_tokens=output_tokens,
        )
    # A move belongs to the decision that chose before it, even when the session has drifted.
    if before and before.trail and (origin := routes.get(before.decision)) and learns(origin):
        learnt.setdefault(origin.name, {})[move_field(_state(before.trail), state)] = 1
    return learnt


def _state(trail: Trail) -> State:
    return State(trail.preferred, trail.locked, trail.run, trail.stage)
