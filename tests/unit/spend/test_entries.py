from hypothesis import given, settings
from hypothesis import strategies as st

from saar_router._spend.contract import Amounts, Key
from saar_router._spend.entries import entries_of
from saar_router.memory._ledger.trace import JudgeCall, Trace
from saar_router.resources._money import billionths


def entries(**fields):
    names = {"caller": "red", "user": "ann", "pool": "large", "decision": "code"}
    return list(entries_of(Trace(id="0", time="2026-03-01T00:00:00.000+00:00", **names, **fields)))


def test_a_refused_turn_pays_only_for_the_judge_that_answered():
    judged = JudgeCall("judge", "strong", None, 30, 2, cost=0.5, usage_estimated=True)
    calls = [JudgeCall("judge", error="timeout"), judged]

    assert entries(error="no_pool") == []
    assert entries(error="no_pool", judge_calls=calls, cost=0.5) == [
        (
            Key("2026-03-01", "red", "ann", "judge", "code"),
            Amounts(1, 5 * 10**8, 30, 0, 0, 2, estimated_calls=1, estimated_cost=5 * 10**8),
        )
    ]


@settings(max_examples=60)
@given(st.lists(st.floats(0, 100) | st.floats(0, 2e-9), min_size=1, max_size=4))
def test_a_turns_entries_add_up_to_what_its_budget_is_charged(costs):
    calls = [JudgeCall("judge", prompt_tokens=1, cost=cost) for cost in costs[:-1]]
    total = 0.0
    for cost in costs:
        total += cost

    found = [amounts.cost for _, amounts in entries(judge_calls=calls, cost=total)]

    assert (sum(found), len(found)) == (billionths(total), len(costs))
    assert min(found) >= 0
