import pytest

from saar_router.protocols.identity import family_of
from tests.support.deciding import decided, pool, table_of
from tests.support.manifests import decision

SESSIONS = [f"session-{number}" for number in range(1000)]


def canary_table(share, name="canary"):
    canary = decision(name, "new", priority=1, matches=[{"sessionShare": share}])
    return table_of(pool("old"), pool("new"), canary, decision("main", "old"))


def members(table, caller="team"):
    return {
        session
        for session in SESSIONS
        if decided(table, family=family_of(caller, session)).pool.name == "new"
    }


def test_raising_the_share_only_adds_sessions():
    none, tenth, half, everyone = (members(canary_table(share)) for share in (0, 0.1, 0.5, 1))

    assert set() == none < tenth < half < everyone == set(SESSIONS)
    assert (len(tenth), len(half)) == (pytest.approx(100, abs=25), pytest.approx(500, abs=45))


def test_another_decision_or_caller_gets_an_independent_share():
    ours = members(canary_table(0.5))

    for theirs in (members(canary_table(0.5, "holdout")), members(canary_table(0.5), "other")):
        assert len(ours & theirs) == pytest.approx(250, abs=45)


def test_a_request_without_a_session_is_in_no_share():
    assert decided(canary_table(1), session_key="").pool.name == "old"


def test_at_a_share_of_nothing_a_session_leaves_at_a_free_turn_only():
    session, ended = decided(canary_table(1)).session, canary_table(0)

    assert decided(ended, session, has_tool_results=True).pool.name == "new"
    assert decided(ended, session).pool.name == "old"


@pytest.mark.parametrize("rules", [{"policy": "Sticky"}, {"decisionDriftReset": False}])
def test_a_session_leaves_an_ended_canary_although_the_next_decision_lists_its_pool(rules):
    def table(share):
        matches = [{"sessionShare": share, "keywords": ["fix"]}]
        canary = decision("canary", "new", priority=1, matches=matches, session=rules)
        main = decision("main", "old", "new", selector={"type": "Static"}, session=rules)
        return table_of(pool("old"), pool("new"), canary, main)

    session = decided(table(1), user_text="fix").session

    assert decided(table(1), session, user_text="thanks").pool.name == "new"
    assert decided(table(0), session, has_tool_results=True).pool.name == "new"
    left = decided(table(0), session, user_text="fix")
    assert (left.pool.name, left.reason) == ("old", "decision_drift")
