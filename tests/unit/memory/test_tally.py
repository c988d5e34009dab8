from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saar_router.memory._accounts.contract import Ask, Hold, Obstacle, Terms
from saar_router.memory._accounts.periods import span_at
from saar_router.memory._accounts.tally import Tally
from saar_router.resources._caller import Period


def new_hold(tokens=0, budgets=()):
    return Hold(id="", budgets=dict(budgets), span=None, tokens=tokens)


@pytest.mark.parametrize(
    ("period", "moment", "first_day", "end"),
    [
        (Period.DAY, "2026-12-31T23:59:59.999", "2026-12-31", "2027-01-01"),
        (Period.WEEK, "2027-01-03T23:59:59", "2026-12-28", "2027-01-04"),
        (Period.WEEK, "2027-01-04T00:00:00", "2027-01-04", "2027-01-11"),
        (Period.MONTH, "2028-02-29T12:00:00", "2028-02-01", "2028-03-01"),
        (Period.MONTH, "2026-12-01T00:00:00", "2026-12-01", "2027-01-01"),
    ],
)
def test_periods_follow_the_calendar_in_utc(period, moment, first_day, end):
    now = datetime.fromisoformat(moment).replace(tzinfo=UTC)
    span = span_at(period, now.timestamp())
    assert tuple(map(str, span)) == (first_day, end)
    assert now + timedelta(seconds=span.seconds_left(now.timestamp())) == datetime.fromisoformat(
        span.resets_at
    )


@given(st.lists(st.tuples(st.floats(0, 30), st.integers(0, 80)), max_size=30))
def test_no_minute_holds_more_than_the_limit_and_retry_after_is_exact(requests):
    tally, terms, now, admitted = Tally(), Terms(requests=4, tokens=100), 0.0, []
    for pause, tokens in requests:
        now += pause
        hold = new_hold(tokens)
        if wait := tally.take(terms, hold, Ask(0), now).retry_after:
            assert wait <= 60
            assert tally.take(terms, hold, Ask(0), int(now) + wait - 1).obstacle
            now = int(now) + wait
            assert not tally.take(terms, hold, Ask(0), now).obstacle
        recent = [used for moment, used in admitted if moment > now - 59]
        assert len(recent) < 4 and sum(recent) < 100
        admitted.append((now, tokens))


@pytest.mark.parametrize(("terms", "share"), [(Terms(requests=10), 4), (Terms(concurrency=2), 1)])
def test_one_of_three_routers_allows_a_third_of_a_limit_rounded_up(terms, share):
    tally = Tally()
    answers = [tally.take(terms, new_hold(), Ask(0), 0, routers=3) for _ in range(10)]
    assert sum(answer.obstacle is None for answer in answers) == share


def test_one_of_three_routers_spends_a_third_of_what_is_left():
    tally, spend = Tally(), 0
    tally.spend[None].raise_to({"": 40})
    while not (
        answer := tally.take(Terms(), hold := new_hold(0, {"": 100}), Ask(1), 0, 3)
    ).obstacle:
        tally.release(hold, 0, 0)
        tally.spend[None].add_unshared(hold, 1)
        spend += 1
    assert (spend, answer.obstacle) == (20, Obstacle.SPENT)
