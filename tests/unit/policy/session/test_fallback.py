"""A session that left its pool only as a fallback goes back."""

import pytest
from msgspec.structs import replace

from saar_router.policy.outcome import Cause
from saar_router.resources.decision import SessionPolicy
from tests.support.deciding import decided, pool, table_of, tiers_table
from tests.support.manifests import decision

POLICIES = [policy.value for policy in SessionPolicy]


class Walk:
    def __init__(self, table):
        self.table, self.session, self.now = table, None, 1000

    def turn(self, down=(), *, after=1, **facts):
        for name, each in self.table.pools.items():
            each.replicas[0].healthy = name not in down
        self.now += after
        self.choice = decided(self.table, self.session, now=self.now, **facts)
        self.session = replace(self.choice.session, turns=self.choice.session.turns + 1)
        return self.choice.pool.name, self.choice.reason


def own_first(policy="SessionAware", **own):
    rules = {"selector": {"type": "Static"}, "session": {"policy": policy}}
    pools = pool("own", quality=0.7, **own), pool("paid", quality=0.9)
    return table_of(*pools, decision("d", "own", "paid", **rules))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("earlier_turns", [0, 2])
def test_it_returns_at_the_first_free_turn_after_the_pool_recovers(policy, earlier_turns):
    walk = Walk(own_first(policy))
    for _ in range(earlier_turns):
        walk.turn()
    assert walk.turn(["own"])[0] == "paid"
    assert (walk.choice.preferred.name, walk.choice.left_out) == (
        "own",
        [("own", Cause.UNAVAILABLE)],
    )
    assert walk.turn(["own"])[0] == "paid"
    assert walk.turn(has_tool_results=True)[0] == "paid"
    assert walk.turn() == ("own", "fallback_return")
    assert walk.turn()[0] == "own"


@pytest.mark.parametrize("policy", POLICIES)
def test_a_pool_that_flaps_does_not_drag_the_session_along(policy):
    walk = Walk(own_first(policy))
    for number in range(12):
        walk.table.pools["own"].steady_seconds = number % 2
        walk.turn(() if number % 2 else ["own"])
    assert walk.session.switches == 2
    assert walk.turn() == ("paid", "fallback_hold")
    walk.table.pools["own"].steady_seconds = 6
    assert walk.turn() == ("own", "fallback_return")


def test_an_old_outage_is_no_sign_of_flapping():
    walk = Walk(own_first("Sticky"))
    for _ in range(3):
        walk.turn(["own"], after=2000)
        assert walk.turn() == ("own", "fallback_return")


def test_it_returns_to_the_pool_that_the_price_had_kept_it_on():
    walk = Walk(tiers_table())
    walk.turn(stated_demand=0.9)
    assert walk.turn(["large"], stated_demand=0) == ("small", "current_unavailable")
    assert walk.turn(stated_demand=0) == ("large", "fallback_return")


def test_under_user_turn_a_new_preference_outranks_the_old_pool():
    walk = Walk(tiers_table(session={"policy": "UserTurn"}))
    assert walk.turn(["small"], stated_demand=0)[0] == "middle"
    assert walk.turn(stated_demand=0.9) == ("large", "user_turn")
    assert walk.session.home == ""


def test_a_session_that_stayed_where_it_was_is_owed_nothing():
    walk = Walk(tiers_table(session={"prefixCacheWeight": 0}))
    walk.turn(stated_demand=0.5)
    assert walk.turn(["large"], stated_demand=0.9)[0] == "middle"
    assert walk.turn(stated_demand=0.5) == ("middle", "preferred_is_current")


def test_outgrowing_a_pool_is_no_fallback():
    walk = Walk(own_first(contextLength=1000))
    walk.turn()
    assert walk.turn(context_tokens=5000) == ("paid", "current_unavailable")
    assert walk.session.home == ""


def test_a_session_comes_back_from_a_cordon():
    walk = Walk(own_first())
    walk.turn()
    walk.table = own_first(cordoned=True)
    assert walk.turn()[0] == "paid"
    walk.table = own_first()
    assert walk.turn() == ("own", "fallback_return")


@pytest.mark.parametrize(
    "cheap", [[pool("cheap", quality=0.5, cordoned=True)], []], ids=["cordoned", "missing"]
)
@pytest.mark.parametrize("policy", POLICIES)
def test_a_pool_that_is_no_fallback_takes_only_what_it_earns(cheap, policy):
    refs = "cheap", {"name": "dear", "fallback": False}
    table = table_of(
        *cheap, pool("dear", quality=0.9), decision("d", *refs, session={"policy": policy})
    )
    assert decided(table, stated_demand=0.1).cause is Cause.UNAVAILABLE
    assert decided(table, stated_demand=0.9).pool.name == "dear"


def test_random_keeps_its_weights_among_the_pools_that_are_left():
    pools = pool("a", cordoned=True), pool("b"), pool("c")
    table = table_of(*pools, decision("d", "a", "b", "c", selector={"type": "Random"}))
    picks = [decided(table, draw=n / 997).pool.name for n in range(997)]
    assert picks.count("b") == pytest.approx(498, abs=25)


def test_a_decision_without_any_pool_is_passed_over():
    table = table_of(pool("p"), decision("broken", "typo", priority=9), decision("rest", "p"))
    assert decided(table).route.name == "rest"
    assert decided(table_of(decision("broken", "typo"))).cause is Cause.UNAVAILABLE


def test_a_busy_pool_with_rare_failures_gets_its_sessions_back():
    walk = Walk(own_first())
    walk.table.pools["own"].steady_seconds = 2
    for down in (["own"], [], ["own"]):
        walk.turn(down)
    assert walk.turn(after=10)[1] == "fallback_hold"
    assert walk.turn(after=10)[1] == "fallback_return"


def test_a_selector_without_evidence_does_not_take_the_fallback_for_its_choice():
    walk = Walk(tiers_table(selector={"type": "Stage"}, session={"policy": "UserTurn"}))
    assert [walk.turn(down)[0] for down in ([], ["small"], ["small"])] == [
        "small",
        "middle",
        "middle",
    ]
    assert walk.turn() == ("small", "fallback_return")
