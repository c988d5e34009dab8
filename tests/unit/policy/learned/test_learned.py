import random
from collections import Counter

import pytest

from saar_router.policy._learned.evidence import Evidence, Rating, evidence_of
from saar_router.policy.decide import decide
from saar_router.policy.outcome import Reason
from saar_router.policy.situation import Situation
from saar_router.policy.state import Recall, Session
from saar_router.policy.turn import Turn
from saar_router.resources.decision import SessionPolicy
from tests.support.deciding import pool, table_of
from tests.support.manifests import decision

DAY = 86_400


def learned_table(*more, value=10, pools=None, **spec):
    pools = pools or [pool("good", quality=0.1), pool("bad", quality=0.9)]
    names = [each["metadata"]["name"] for each in pools]
    selector = {"type": "Learned", "successValue": value}
    return table_of(*pools, decision("d", *names, selector=selector, **spec), *more)


def seen(**pools):
    """Each pool's ratings, success rate and, if given, cost a session."""
    return {
        (name, f"{name}-model"): Evidence(count, count * rate, count * sum(cost))
        for name, (count, rate, *cost) in pools.items()
    }


TRUTH = seen(good=(60, 0.9), bad=(10, 0.3))
LIES = seen(good=(400, 0), bad=(400, 1))


def choose(table, experience, session=None, *, now=0, parent=None, family="s", **facts):
    turn = Turn(model="auto", session_key=family, family=family, **{"caller": "me", **facts})
    recall = Recall(now=now, session=session)
    return decide(Situation(turn, table, recall, experience={"d": experience}, parent=parent))


def shares(table, experience, sessions=300):
    served = Counter(choose(table, experience, family=str(n)).pool.name for n in range(sessions))
    return Counter({name: count / sessions for name, count in served.items()})


def ratings_of(scores):
    return [Rating(number, str(number), score, 0) for number, score in enumerate(scores)]


def test_the_work_goes_where_sessions_succeed_whatever_the_quality():
    assert shares(learned_table(), {"me": TRUTH})["good"] > 0.97


@pytest.mark.parametrize(("value", "winner"), [(100, "good"), (2, "bad"), (0, "bad")])
def test_success_is_weighed_against_cost(value, winner):
    experience = {"me": seen(good=(200, 0.9, 2.0), bad=(200, 0.7, 0.1))}

    assert shares(learned_table(value=value), experience)[winner] > 0.97


def test_without_ratings_the_pools_share_evenly():
    assert shares(learned_table(), {})["good"] == pytest.approx(0.5, abs=0.08)


def test_a_new_pool_gets_an_even_share_until_its_first_ratings_come():
    table = learned_table(pools=[pool("good"), pool("bad"), pool("new")])

    assert shares(table, {"me": TRUTH})["new"] == pytest.approx(1 / 3, abs=0.08)


def test_a_pool_with_another_model_starts_from_nothing():
    table = learned_table(pools=[pool("good"), pool("bad", model="retrained")])

    assert shares(table, {"me": TRUTH})["bad"] == pytest.approx(0.5, abs=0.08)


def test_a_pool_that_has_lost_is_still_checked_on():
    assert 0.001 < shares(learned_table(), {"me": TRUTH}, 2000)["bad"] < 0.012


def test_a_cordoned_pool_is_not_drawn():
    table = learned_table(pools=[pool("good", cordoned=True), pool("bad")])

    assert choose(table, {"me": TRUTH}).session.drawn == (("d", "bad"),)


def test_requests_without_a_session_draw_by_the_turn():
    pools = {choose(learned_table(), {}, family="", draw=n / 20).pool.name for n in range(20)}

    assert pools == {"good", "bad"}


def test_a_canary_that_learns_still_tries_all_its_pools():
    table = learned_table(decision("rest", "bad", priority=-1), matches=[{"sessionShare": 0.2}])

    assert shares(table, {}, 1000)["good"] == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("policy", SessionPolicy)
@pytest.mark.parametrize("idle", [1, DAY])
def test_a_session_keeps_its_pool_when_the_ratings_turn(policy, idle):
    table = learned_table(session={"policy": policy.value})
    first = choose(table, {"me": TRUTH})

    assert first.pool.name == choose(table, {"me": LIES}, first.session, now=idle).pool.name


@pytest.mark.parametrize("resets", [True, False])
def test_a_session_returns_to_its_pool_from_another_decision(resets):
    other = decision("other", "bad", priority=1, matches=[{"keywords": ["aside"]}])
    table = learned_table(other, session={"decisionDriftReset": resets})
    away = choose(table, {}, choose(table, {"me": TRUTH}).session, user_text="aside")
    back = choose(table, {"me": LIES}, away.session)

    assert (away.pool.name, back.pool.name) == ("bad", "good")
    assert back.reason is (Reason.DECISION_DRIFT if resets else Reason.DRAWN)


def test_a_session_goes_to_its_drawn_pool_after_a_fallback():
    table = learned_table()
    table.pools["good"].replicas[0].healthy = False
    displaced = choose(table, {"me": TRUTH})
    table.pools["good"].replicas[0].healthy = True
    back = choose(table, {"me": LIES}, displaced.session, now=1)

    assert (displaced.pool.name, back.pool.name, back.reason) == ("bad", "good", "fallback_return")


def test_a_session_that_began_away_from_home_stays_there_once_it_is_back():
    session, served = Session(pool="bad", home="good", decision="d"), []
    for _ in range(2):
        session = choose(learned_table(), {}, session, now=1).session
        served.append(session.pool)

    assert served == ["good", "good"]


def test_a_sub_agent_gets_its_parents_pool():
    table = learned_table()
    child = choose(table, {"me": LIES}, parent=choose(table, {"me": TRUTH}).session, subagent=True)

    assert (child.pool.name, child.draw.ground) == ("good", "parent")


def test_the_draw_shows_the_numbers_that_were_compared():
    draw = choose(learned_table(), {"me": seen(good=(60, 0.9, 1), bad=(10, 0.3, 2))}).draw
    good, bad = draw.pools

    assert (draw.pool, draw.ground, good.ratings, bad.ratings) == ("good", "best", 60, 10)
    assert good.value == pytest.approx(10 * good.success - good.cost, abs=0.001)
    assert good.drawn_value > bad.drawn_value


@pytest.mark.parametrize(
    ("honest", "least"),
    [
        ({"me": TRUTH}, 0.97),
        ({"me": seen(good=(8, 0.9), bad=(4, 0.25))}, 0.97),
        ({"me": TRUTH, "alice": TRUTH}, 0.97),
        ({"alice": TRUTH, "bob": TRUTH}, 0.8),
        # With nothing to go on it would be a half, and the liar is heard in half of the draws.
        ({}, 0.2),
    ],
)
def test_a_flood_of_false_ratings_does_not_take_over_another_callers_sessions(honest, least):
    assert shares(learned_table(), honest | {"mallory": LIES})["good"] > least


@pytest.mark.parametrize("raters", [["me"], ["alice", "bob", "carol"]])
def test_one_callers_huge_sessions_do_not_drive_the_others_off_a_pool(raters):
    honest = dict.fromkeys(raters, seen(good=(100, 0.85, 1), bad=(15, 0.5, 1)))
    huge = seen(good=(400, 0.85, 1000), bad=(400, 0.5, 1))

    assert shares(learned_table(), honest | {"mallory": huge})["good"] > 0.88


def test_a_caller_that_rates_nothing_gains_from_the_others():
    raters = dict.fromkeys(["alice", "bob", "carol"], TRUTH)

    assert shares(learned_table(), {"alice": TRUTH})["good"] > 0.68
    assert shares(learned_table(), raters)["good"] > 0.88


def test_a_model_that_gets_worse_is_judged_by_its_latest_ratings():
    evidence = evidence_of(ratings_of([1, 1, 1, 1, 0] * 70 + [0, 0, 1, 0, 0] * 3), now=400)

    assert evidence.ratings < 25
    assert evidence.successes / evidence.ratings < 0.35


def test_a_steady_model_seldom_loses_its_ratings():
    luck = random.Random(0)
    histories = (ratings_of([luck.random() < 0.7 for _ in range(300)]) for _ in range(300))

    assert sum(evidence_of(each, now=0).ratings < 300 for each in histories) <= 6


def test_ratings_lose_weight_with_age():
    assert evidence_of(ratings_of([1] * 8), now=60 * DAY).ratings == pytest.approx(2, abs=0.01)
