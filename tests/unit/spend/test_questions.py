from datetime import date

import pytest

from saar_router._spend.questions import read_question
from saar_router.protocols.errors import ApiError

TODAY = date(2028, 3, 14)


@pytest.mark.parametrize(
    ("first", "last", "days"),
    [
        ("", "", "2028-03-01 2028-03-14"),
        ("2028-01-05", "", "2028-01-05 2028-03-14"),
        ("", "2028-01-05", "2028-01-01 2028-01-05"),
        ("2028-02", " 2028-02", "2028-02-01 2028-02-29"),
        ("2029-01-01", "", "2029-01-01 2029-01-01"),
    ],
)
def test_the_days_of_a_report(first, last, days):
    question = read_question([], first, last, None, TODAY)
    assert (question.by, f"{question.first} {question.last}") == (("caller",), days)


def test_keys_keep_their_order_however_they_are_written():
    assert read_question(["Day, user", "", "pool,day,"], "", "", None, TODAY).by == (
        "day",
        "user",
        "pool",
    )


@pytest.mark.parametrize(
    ("by", "first", "last", "message"),
    [
        ("team", "", "", "by: 'team' is none of caller, user, pool, decision, day"),
        ("", "2028-02-30", "", "from: '2028-02-30' is not a day"),
        ("", "", "2028-13", "to: '2028-13' is not a day"),
        ("", "0000-01", "", "from: '0000-01' is not a day"),
        ("", "", "2028-03-01T12:00:00Z", "whole days in UTC"),
        ("", "2028-03-02", "2028-03-01", "from: 2028-03-02 is after to, 2028-03-01"),
    ],
)
def test_a_mistake_is_named(by, first, last, message):
    with pytest.raises(ApiError, match=message) as raised:
        read_question([by], first, last, None, TODAY)
    assert raised.value.status == 400
