import pytest

from saar_router.policy._admission.turns import awaits_replica
from saar_router.policy._scaling.wishes import pools_wanted
from saar_router.policy._spent import SpentBudget
from saar_router.policy.decide import decide
from saar_router.policy.routes import RoutingTable
from saar_router.policy.situation import Situation
from saar_router.policy.state import Owner, Pool, Recall, Replica, Session
from saar_router.policy.turn import SideRequest, Turn
from saar_router.resources.configuration import Configuration
from saar_router.resources.parsing import parse_resource
from tests.e2e.harness.objects import decision, vllm_pool

TO_ZERO = {"minReplicas": 0, "maxReplicas": 2}


def situation(awake, session=None, *, policy="SessionAware", large=(), owner=None, **turn):
    """Two autoscaled pools, of which a demand of 0 prefers `small` and one of 1 `large`."""
    specs = {"small": {"quality": 0.2}, "large": {"quality": 0.9, **dict(large)}}
    pools = {
        name: Pool(
            name,
            parse_resource(vllm_pool(name, **{"autoscaling": TO_ZERO} | spec)).spec,
            [Replica(name)] if name in awake else [],
            spec.get("contextLength"),
        )
        for name, spec in specs.items()
    }
    route = parse_resource(decision("d", *pools, session={"policy": policy}))
    table = RoutingTable(Configuration(decisions={"d": route}), pools)
    turn = Turn(**{"model": "auto", "session_key": "s", "stated_demand": 1} | turn)
    return Situation(turn, table, Recall(session=session, call_owner=owner))


def wanted(situation):
    return pools_wanted(situation, decide(situation))


def on(pool, **more):
    return Session(pool=pool, decision="d", turns=1, **more)


@pytest.mark.parametrize("session", [None, on("small"), on("large")])
def test_a_turn_that_falls_back_also_wants_the_pool_that_it_would_have_taken(session):
    assert wanted(situation(["small"], session)) == {"small", "large"}


def test_a_turn_without_a_session_wakes_its_pool_too():
    assert wanted(situation(["small"], session_key="")) == {"small", "large"}


def test_a_tool_loop_on_the_fallback_goes_on_wanting_its_home():
    looping = situation(
        ["small"], on("small", home="large"), owner=Owner("small"), has_tool_results=True
    )
    assert wanted(looping) == {"small", "large"}


@pytest.mark.parametrize(
    "turn",
    [
        situation(["small"], stated_demand=0),
        situation(["small"], on("small"), policy="Sticky"),
        situation(["small"], large={"cordoned": True}),
        situation(["small"], large={"allowedCallers": ["others"]}),
        situation(["small"], large={"contextLength": 10}, context_tokens=100),
        situation(["small"], side_request=SideRequest.COMPACTION),
    ],
)
def test_a_pool_that_the_turn_would_not_use_stays_asleep(turn):
    assert wanted(turn) == {"small"}


@pytest.mark.parametrize(("demand", "pool"), [(0, "small"), (1, "large")])
def test_with_all_asleep_a_turn_wakes_and_awaits_only_the_one_that_it_prefers(demand, pool):
    turn = situation([], stated_demand=demand)
    assert wanted(turn) == {pool}
    assert awaits_replica(turn, decide(turn))


def test_a_fallback_that_can_wake_is_awaited_before_a_pool_that_cannot():
    assert wanted(situation([], large={"autoscaling": None})) == {"small"}


def test_a_locked_turn_and_a_call_by_name_wake_their_own_pool():
    locked = situation(["large"], on("small"), owner=Owner("small"), has_tool_results=True)
    assert wanted(locked) == wanted(situation(["large"], model="small")) == {"small"}


@pytest.mark.parametrize(("left", "pools"), [((), set()), (("small",), {"small"})])
def test_a_spent_budget_wakes_only_the_pools_that_it_leaves(left, pools):
    for awake in ([], ["small"]):
        turn = situation(awake)
        turn.spent = SpentBudget(downgrade_to=left)
        assert wanted(turn) == pools


def test_a_request_that_is_refused_for_itself_wakes_nothing():
    assert wanted(situation([], model="large", large={"allowedCallers": ["others"]})) == set()
