from itertools import product

import pytest

from saar_router.policy._spent import SpentBudget
from saar_router.policy.decide import decide
from saar_router.policy.outcome import Cause, Choice, NeedVerdict, Reason
from saar_router.policy.situation import Situation
from saar_router.policy.state import Owner, Recall, Session
from saar_router.policy.turn import SideRequest, Turn
from saar_router.resources.decision import SessionPolicy
from saar_router.resources.pool import Api
from tests.support.deciding import TIERS, pool, table_of, tiers_table
from tests.support.manifests import decision

ON_LARGE = Session(pool="large", decision="d", open_loop=True)
LARGE = Owner("large", "http://large-0/v1", "d")
LOOP = {"has_tool_results": True}
STATE = {"has_stored_state": True, "api": Api.RESPONSES}


def spent(*left, in_grace=True):
    return SpentBudget(downgrade_to=left, in_grace=in_grace)


def decided(budget, table=None, session=ON_LARGE, failed=(), **facts):
    turn = Turn(**{"model": "auto", "session_key": "s", "stated_demand": 1, **facts})
    recall = Recall(session=session, call_owner=LARGE, state_owner=LARGE)
    down = {name: {f"http://{name}-0/v1"} for name in failed}
    return decide(Situation(turn, table or tiers_table(), recall, spent=budget, failed=down))


def told(outcome):
    return (outcome.pool.name, outcome.reason) if isinstance(outcome, Choice) else outcome.cause


@pytest.mark.parametrize(
    ("facts", "budget", "expected"),
    [
        ({}, spent("small"), ("small", "budget_downgrade")),
        ({}, spent("middle", "small"), ("middle", "budget_downgrade")),
        ({"failed": ["middle"]}, spent("middle", "small"), ("small", "budget_downgrade")),
        ({"failed": ["small"]}, spent("small"), Cause.UNAVAILABLE),
        ({}, spent(), Cause.BUDGET_SPENT),
        ({}, spent("deleted"), Cause.BUDGET_SPENT),
        ({"session": None, "stated_demand": 0}, spent("middle", "small"), ("small", "new_session")),
        (LOOP, spent(), ("large", "tool_loop_lock")),
        (LOOP, spent("small"), ("large", "tool_loop_lock")),
        (LOOP, spent("small", in_grace=False), ("small", "budget_rerouted")),
        (LOOP, spent(in_grace=False), Cause.BUDGET_SPENT),
        (LOOP, spent("large", in_grace=False), ("large", "tool_loop_lock")),
        (STATE, spent("small"), ("large", "provider_state_lock")),
        (STATE, spent("small", in_grace=False), Cause.BUDGET_SPENT),
        ({"model": "large"}, spent("small"), Cause.BUDGET_SPENT),
        ({"model": "small"}, spent("small", in_grace=False), ("small", "direct")),
        ({"model": "large", **LOOP}, spent(), ("large", "direct")),
        ({"model": "large", **LOOP}, spent("small", in_grace=False), Cause.BUDGET_SPENT),
    ],
)
def test_what_a_spent_budget_does_to_a_turn(facts, budget, expected):
    assert told(decided(budget, **facts)) == expected


def test_a_decision_that_lists_a_pool_that_is_left_keeps_its_turns_from_the_others():
    table = table_of(*TIERS, decision("d", "middle", "large"))
    assert decided(spent("small", "middle"), table).pool.name == "middle"
    assert decided(spent("small", "middle"), table, failed=["middle"]).cause is Cause.UNAVAILABLE
    assert decided(spent("small"), table).pool.name == "small"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"allowedCallers": ["other"]}, Cause.BUDGET_SPENT),
        ({"supports": {"tools": False}}, Cause.BUDGET_SPENT),
        ({"contextLength": 1000}, Cause.TOO_LONG),
    ],
)
def test_a_pool_that_is_left_must_suit_the_turn(spec, cause):
    table = table_of(*TIERS, pool("tiny", **spec), decision("d", "large"))
    assert told(decided(spent("tiny"), table, has_tools=True, context_tokens=9000)) == cause


def test_a_side_request_moves_down_and_leaves_the_session_alone():
    choice = decided(spent("small"), side_request=SideRequest.TITLE)
    assert (choice.pool.name, choice.session) == ("small", None)


@pytest.mark.parametrize("policy", SessionPolicy)
def test_under_every_policy_a_session_stays_down_and_then_returns(policy):
    table, session = tiers_table(session={"policy": policy.value}), ON_LARGE
    for switched in (True, False):
        choice = decided(spent("small"), table, session)
        assert (*told(choice), choice.switched) == ("small", Reason.BUDGET_DOWNGRADE, switched)
        session = choice.session
    assert told(decided(None, table, session)) == ("large", Reason.FALLBACK_RETURN)


def test_no_selector_or_policy_spends_past_the_grace_or_asks_a_judge():
    judge = {"judge": {"pool": "large"}}
    selectors = [{"type": name} for name in ("Hybrid", "Static", "Random", "Stage")]
    selectors += [{"type": "Classifier", **judge}, {"type": "Learned", "successValue": 1}]
    selectors += [{"type": "Escalation", "escalateMidLoop": True, **judge}]
    turns = [{}, LOOP, STATE, {"side_request": SideRequest.COMPACTION}, {"resumes_work": True}]
    for selector, policy in product(selectors, SessionPolicy):
        table = tiers_table(selector=selector, session={"policy": policy.value})
        for facts, session, failed in product(turns, (None, ON_LARGE), ([], ["large"])):
            outcome = decided(spent("small", in_grace=False), table, session, failed, **facts)
            assert not isinstance(outcome, NeedVerdict)
            assert not isinstance(outcome, Choice) or outcome.pool.name == "small"
