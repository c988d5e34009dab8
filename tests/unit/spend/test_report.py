import csv
import io
import json
from datetime import date
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from saar_router._spend.contract import Amounts, Question
from saar_router._spend.report import as_csv, as_json

BY_USER = Question(("user",), date(2026, 3, 1), date(2026, 3, 31))


def cells(sums, delimiter=","):
    text = io.StringIO(as_csv(BY_USER, sums).decode(), newline="")
    return list(csv.reader(text, delimiter=delimiter))


def test_costs_keep_every_digit():
    sums = {
        ("bob",): Amounts(1, 1),
        ("ann",): Amounts(2, 123_456_789_123_456_789, 3, 4, 5, 6, 1, 7),
    }
    report = json.loads(as_json(BY_USER, sums, lasting=True), parse_float=Decimal)
    header, ann, _ = cells(sums)

    assert report["total"]["cost"] == Decimal("123456789.123456790")
    assert ann == ["ann", "2", "123456789.123456789", "3", "4", "5", "6", "1", "0.000000007"]
    figures = dict(zip(header[1:], map(Decimal, ann[1:]), strict=True))
    assert report["data"][0] == {"user": "ann", **figures}


@settings(max_examples=150)
@given(st.text('=+-@＝ \t\r\n;,"a', max_size=6), st.sampled_from(",;\t"))
def test_no_cell_begins_like_a_formula_whatever_the_spreadsheet_splits_at(user, delimiter):
    rows = cells({(user,): Amounts()}, delimiter)

    assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@＝"))]
    assert cells({(user,): Amounts()})[1][0].replace("'", "") == user
