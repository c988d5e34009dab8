"""The price of a switch, in units of quality."""

import msgspec

from saar_router.policy.routes import Ref
from saar_router.policy.state import Session
from saar_router.policy.turn import Turn
from saar_router.resources.decision import SessionRules

BASE_PRICE = 0.05
LONG_HISTORY_TOKENS = 16_000
MANY_TURNS = 8
MANY_SWITCHES = 8
CHECKOUT_WEIGHT = 1.6


class SwitchPrice(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    gain: float
    price: float
    base: float
    prefix_cache_weight: float
    continuation: float
    history_tokens: int
    expected_turns: int
    warmth: float
    warmth_reported: bool
    """True for the backend's own figure, False for the router's estimate."""
    tier: float
    switch_history_weight: float
    switches: int


def warmth(turn: Turn, session: Session) -> float:
    """The share of the prompt that the session's pool has cached."""
    if session.cached_share is not None:
        return session.cached_share
    return min(1, turn.history_tokens / max(1, turn.context_tokens))


def switch_price(
    turn: Turn, session: Session, rules: SessionRules, current: Ref, preferred: Ref
) -> SwitchPrice:
    turns_left = rules.expected_turns - session.turns
    continuation = min(1, max(turn.history_tokens / LONG_HISTORY_TOKENS, turns_left / MANY_TURNS))
    tier = 1 + CHECKOUT_WEIGHT * max(current.checkout, preferred.checkout)
    cached = warmth(turn, session)
    return SwitchPrice(
        gain=preferred.quality - current.quality,
        price=BASE_PRICE
        + rules.prefix_cache_weight * continuation * cached * tier
        + rules.switch_history_weight * min(1, session.switches / MANY_SWITCHES),
        base=BASE_PRICE,
        prefix_cache_weight=rules.prefix_cache_weight,
        continuation=continuation,
        history_tokens=turn.history_tokens,
        expected_turns=rules.expected_turns,
        warmth=cached,
        warmth_reported=session.cached_share is not None,
        tier=tier,
        switch_history_weight=rules.switch_history_weight,
        switches=session.switches,
    )
