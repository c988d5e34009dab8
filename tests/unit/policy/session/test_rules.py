from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saar_router.policy.outcome import Cause
from saar_router.policy.state import Session
from tests.support.deciding import TIERS, decided, pool, table_of, tiers_table
from tests.support.manifests import decision


def ruling(choice):
    return choice.pool.name, choice.reason


def on(pool_name, **fields):
    return Session(**{"pool": pool_name, "decision": "d", "turns": 8, **fields})


@pytest.mark.parametrize(
    ("stated", "thresholds"),
    [
        ((None, None, None), (0, 1 / 3, 2 / 3)),
        ((None, None, 0.8), (0, 0.4, 0.8)),
        ((None, 0.2, None), (0, 0.2, 0.6)),
    ],
)
def test_thresholds_that_are_left_out_spread_evenly(stated, thresholds):
    names = ("small", "middle", "large")
    refs = [{"name": name, "minDemand": least} for name, least in zip(names, stated, strict=True)]
    table = table_of(*TIERS, decision("d", *reversed(refs)))
    for name, least in zip(names, thresholds, strict=True):
        assert decided(table, stated_demand=least + 1e-9).pool.name == name
        assert not least or decided(table, stated_demand=least - 0.01).pool.name != name


def test_among_equal_qualities_price_decides_and_then_load():
    pools = [pool("dear", price={"input": 2}), pool("busy"), pool("free")]
    table = table_of(*pools, decision("d", "dear", "busy", "free"))
    table.pools["busy"].replicas[0].load = 1
    assert {decided(table, stated_demand=demand).pool.name for demand in (0, 1)} == {"free"}


def test_random_follows_its_weights_and_a_seed_repeats_it():
    refs = [{"name": "small", "weight": 3}, {"name": "middle", "weight": 0}, "large"]
    table = table_of(*TIERS, decision("d", *refs, selector={"type": "Random", "seed": 7}))
    first, again = (
        [decided(table, session_key=str(n), draw=draw).pool.name for n in range(1000)]
        for draw in (0, 0.99)
    )
    assert first == again
    assert Counter(first) == pytest.approx({"small": 750, "large": 250}, abs=40)


@pytest.mark.parametrize(
    ("policy", "session", "now", "expected"),
    [
        ("SessionAware", None, 0, ("small", "new_session")),
        ("SessionAware", on("large", decision="other"), 999, ("small", "decision_drift")),
        ("SessionAware", on("large"), 301, ("small", "idle_reset")),
        ("SessionAware", on("large"), 300, ("large", "price_exceeds_gain")),
        ("SessionAware", on("deleted"), 0, ("small", "current_unavailable")),
        ("SessionAware", on("small"), 0, ("small", "preferred_is_current")),
        ("Lookahead", on("large"), 0, ("large", "price_exceeds_gain")),
        ("PerRequest", on("large"), 0, ("small", "per_request")),
        ("UserTurn", on("large"), 0, ("small", "user_turn")),
        ("Sticky", on("large", decision="other"), 999, ("large", "sticky")),
    ],
)
def test_the_first_rule_that_fits_applies(policy, session, now, expected):
    table = tiers_table(session={"policy": policy})
    assert ruling(decided(table, session, now=now, stated_demand=0)) == expected


def test_the_switch_price_is_the_published_formula():
    session = on("middle", turns=2, switches=4, cached_share=0.5)
    choice = decided(tiers_table(), session, stated_demand=1, history_tokens=4000)
    continuation, tier = (8 - 2) / 8, 1 + 1.6 * 1
    assert choice.price.price == pytest.approx(0.05 + 0.2 * continuation * 0.5 * tier + 0.04 * 0.5)
    assert ruling(choice) == ("middle", "price_exceeds_gain")
    cold = on("middle", turns=2, switches=4, cached_share=0.0)
    assert ruling(decided(tiers_table(), cold, stated_demand=1)) == ("large", "gain_exceeds_price")


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 1), st.integers(0, 50_000))
def test_a_warmer_cache_never_causes_a_switch(demand, share, other_share, history):
    table = tiers_table()
    colder, warmer = (
        decided(table, on("small", cached_share=s), stated_demand=demand, history_tokens=history)
        for s in sorted((share, other_share))
    )
    assert colder.switched >= warmer.switched


def test_latch_only_keeps_sessions_on_the_listed_pools_alone():
    table = tiers_table(session={"policy": "Sticky", "latchOnly": ["large"]})
    assert ruling(decided(table, on("middle"), stated_demand=0)) == ("small", "not_latched")
    assert ruling(decided(table, on("large"), stated_demand=0)) == ("large", "sticky")


def test_a_pool_that_is_no_fallback_is_chosen_only_on_its_merits():
    table = table_of(*TIERS, decision("d", "small", {"name": "large", "fallback": False}))
    assert decided(table, stated_demand=1).pool.name == "large"
    table.pools["small"].replicas.clear()
    assert decided(table, stated_demand=0).cause is Cause.UNAVAILABLE


def test_a_turn_goes_to_a_pool_where_it_fits():
    pools = [pool("short", contextLength=1000), pool("long", contextLength=9000)]
    table = table_of(*pools, decision("d", "short", "long", selector={"type": "Static"}))
    assert decided(table, context_tokens=500).pool.name == "short"
    assert decided(table, context_tokens=5000).pool.name == "long"
    assert decided(table, context_tokens=50_000).cause is Cause.TOO_LONG


def test_an_agents_habitual_output_limit_does_not_keep_it_off_a_pool():
    pools = [pool("short", contextLength=40_960), pool("long", contextLength=200_000)]
    table = table_of(*pools, decision("d", "short", "long", selector={"type": "Static"}))

    def served(**facts):
        return decided(table, max_output_tokens=32_000, **facts).pool.name

    assert served(context_tokens=13_000, has_tools=True) == "short"
    assert served(context_tokens=35_000, has_tools=True) == "long"
    assert served(context_tokens=13_000) == "long"
