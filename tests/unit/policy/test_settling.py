import copy

import pytest

from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy._settling.settle import accept, settle
from saar_router.policy.decide import decide
from saar_router.policy.situation import Situation
from saar_router.policy.state import Recall, Session
from saar_router.policy.turn import Turn
from saar_router.resources.decision import SessionPolicy
from tests.support.deciding import tiers_table

REPLY = ReplyFacts(now=1, prompt_tokens=1000, output_tokens=10)


def played(table, session=None, reply=REPLY, **facts):
    situation = Situation(
        Turn(model="auto", session_key="s", **facts), table, Recall(session=session)
    )
    choice = decide(situation)
    as_decided = copy.copy(choice)
    settlement = settle(situation, accept(situation, choice), reply)
    assert choice == as_decided
    return settlement


@pytest.mark.parametrize("policy", [policy.value for policy in SessionPolicy])
def test_a_tool_loop_falls_short_when_its_opening_turn_did(policy):
    table = tiers_table(session={"policy": policy, "prefixCacheWeight": 9})
    easy = played(table, stated_demand=0)
    hard = played(table, easy.session, stated_demand=1, context_tokens=10**5, history_tokens=10**5)
    loop = played(table, hard.session, has_tool_results=True)
    stays = policy not in ("UserTurn", "PerRequest")
    assert (easy.fell_short, hard.fell_short, loop.fell_short) == (False, stays, stays)
    assert not played(table, loop.session, stated_demand=0).fell_short


def test_an_estimate_prices_a_warm_session_as_cached_but_is_no_evidence():
    warm = Session(
        pool="large",
        replica="http://large-0/v1",
        decision="d",
        cached_share=0.9,
        context_tokens=950,
    )
    reply = ReplyFacts(now=1, prompt_tokens=1000, estimated=True)
    settlement = played(tiers_table(), warm, reply, stated_demand=1)
    assert settlement.cached_tokens == 900
    assert settlement.cost == pytest.approx((100 * 10 + 900 * 1) / 1e6)
    assert settlement.session.cached_share == 0.9


def test_a_contended_turn_leaves_the_session_alone():
    recall = Recall(session=Session(pool="small", decision="other"))
    choice = decide(
        Situation(Turn(model="auto", stated_demand=1), tiers_table(), recall, contended=True)
    )
    assert (choice.pool.name, choice.session, choice.switched) == ("large", None, False)
