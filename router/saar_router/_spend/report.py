"""Sums of spend as JSON and as CSV. Costs are written as exact decimals."""

import csv
import io
import re
from collections.abc import Iterator

import msgspec

from saar_router._spend.contract import Amounts, Question, Sums
from saar_router.resources._money import BILLION

# A spreadsheet runs a cell that begins like a formula. Some split cells at a semicolon or a tab,
# quoted or not, and some take the wide forms of these signs too.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-=+@－＝＋＠])")


def as_json(question: Question, sums: Sums, lasting: bool) -> bytes:
    columns = (*question.by, *Amounts._fields)
    total = Amounts(*map(sum, zip(*sums.values(), strict=True)))
    # A row at a time, since no other thread runs while msgspec does.
    rows = [
        msgspec.Raw(msgspec.json.encode(dict(zip(columns, (*names, *_for_json(row)), strict=True))))
        for names, row in _in_order(sums)
    ]
    return msgspec.json.encode(
        {
            "by": question.by,
            "from": question.first,
            "to": question.last,
            "lasting": lasting,
            "data": rows,
            "total": dict(zip(Amounts._fields, _for_json(total), strict=True)),
        }
    )


def as_csv(question: Question, sums: Sums) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow((*question.by, *Amounts._fields))
    for names, row in _in_order(sums):
        figures = (row.calls, decimal(row.cost), *row[2:-1], decimal(row.estimated_cost))
        writer.writerow((*(_FORMULA_START.sub("'", name) for name in names), *figures))
    return text.getvalue().encode()


def decimal(billionths: int) -> str:
    return f"{billionths // BILLION}.{billionths % BILLION:09d}"


def _for_json(row: Amounts) -> tuple[int | msgspec.Raw, ...]:
    cost, estimated = msgspec.Raw(decimal(row.cost)), msgspec.Raw(decimal(row.estimated_cost))
    return (row.calls, cost, *row[2:-1], estimated)


def _in_order(sums: Sums) -> Iterator[tuple[tuple[str, ...], Amounts]]:
    return ((names, sums[names]) for names in sorted(sums))
