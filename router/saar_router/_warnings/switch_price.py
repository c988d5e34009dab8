"""Whether SessionAware's price keeps a warm session from a better pool."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from saar_router.policy._selection.selectors import for_demand
from saar_router.policy._session.price import LONG_HISTORY_TOKENS, switch_price
from saar_router.policy.routes import Ref, Route
from saar_router.policy.state import Pool, Session
from saar_router.policy.turn import Turn
from saar_router.resources.decision import RoutingDecision, SelectorType
from saar_router.resources.pool import ModelPool

_LONG_TURN = Turn(model="", history_tokens=LONG_HISTORY_TOKENS)


class Move(NamedTuple):
    current: str
    better: str
    gain: float
    price: float


def priced_out(decision: RoutingDecision, pools: Mapping[str, ModelPool]) -> Move | None:
    """Of the moves up that a long, warm session never makes, the one that would gain the most.

    No detour helps: one of its steps gains less than the whole move, and costs no less.
    """
    rules = decision.spec.session
    if not rules.idle_timeout_seconds:
        return None  # Every turn is then chosen afresh.
    refs = _preferred_on_merit(decision, pools)
    held = [ref for ref in refs if rules.latch_only is None or ref.name in rules.latch_only]
    moves = []
    for current, better in product(held, refs):
        warm = Session(pool=current.name, cached_share=1)
        switch = switch_price(_LONG_TURN, warm, rules, current, better)
        if 0 < switch.gain <= switch.price:
            moves.append(Move(current.name, better.name, switch.gain, switch.price))
    return max(moves, key=lambda move: move.gain, default=None)


def _preferred_on_merit(decision: RoutingDecision, pools: Mapping[str, ModelPool]) -> list[Ref]:
    """Static has one preference and Random no reason. Escalation and Stage move up at any price."""
    selector = decision.spec.selector.type
    if selector not in (SelectorType.HYBRID, SelectorType.CLASSIFIER):
        return []
    listed = {n: Pool(n, pools[n].spec) for n in decision.spec.pool_names if n in pools}
    # A Route would compile the matches, which takes long and has no bearing here.
    unconditional = decision.spec.model_copy(update={"matches": []})
    route = Route(decision.model_copy(update={"spec": unconditional}), listed, None)
    refs = [ref for ref in route.refs if not ref.pool.spec.cordoned]
    if selector is SelectorType.CLASSIFIER or not refs:
        return refs
    demands = (0, *(ref.min_demand for ref in refs))
    return list(dict.fromkeys(for_demand(refs, demand) for demand in demands))
