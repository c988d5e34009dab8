"""Sums of spend as JSON and as CSV. Costs are written as exact decimals."""

import csv
import io
import json
import re
from collections.abc import Callable
from functools import cache, partial

import msgspec

from saar_router._spend.contract import Amounts, Question, Sums
from saar_router.resources._money import BILLION

# A spreadsheet runs a cell that begins like a formula. Some split cells at a semicolon or a tab,
# quoted or not, and some take the wide forms of these signs too.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-=+@－＝＋＠])")

_FIGURES = ["%d.%09d" if name.endswith("cost") else "%d" for name in Amounts._fields]
_CSV_FIGURES = ",".join(_FIGURES)
_JSON_FIGURES = ",".join(f'"{n}":{form}' for n, form in zip(Amounts._fields, _FIGURES, strict=True))


def as_json(question: Question, sums: Sums, lasting: bool) -> bytes:
    names = "".join(f'"{name}":%s,' for name in question.by)
    rows = _rows(f"{{{names}{_JSON_FIGURES}}}", sums, partial(json.dumps, ensure_ascii=False))
    total = Amounts(*map(sum, zip(*sums.values(), strict=True)))
    return msgspec.json.encode(
        {
            "by": question.by,
            "from": question.first,
            "to": question.last,
            "lasting": lasting,
            "data": msgspec.Raw(f"[{','.join(rows)}]"),
            "total": msgspec.Raw(f"{{{_JSON_FIGURES % _figures(total)}}}"),
        }
    )


def as_csv(question: Question, sums: Sums) -> bytes:
    header = ",".join((*question.by, *Amounts._fields))
    rows = _rows("%s," * len(question.by) + _CSV_FIGURES, sums, _as_cell)
    return "\r\n".join([header, *rows, ""]).encode()


def _rows(template: str, sums: Sums, quote: Callable[[str], str]) -> list[str]:
    """Names repeat through a report, so each is quoted once."""
    quote = cache(quote)
    return [template % (*map(quote, names), *_figures(sums[names])) for names in sorted(sums)]


def _figures(row: Amounts) -> tuple[int, ...]:
    cost, estimated = divmod(row.cost, BILLION), divmod(row.estimated_cost, BILLION)
    return (row.calls, *cost, *row[2:-1], *estimated)


def _as_cell(name: str) -> str:
    cell = io.StringIO()
    csv.writer(cell).writerow([_FORMULA_START.sub("'", name), ""])
    return cell.getvalue().removesuffix(",\r\n")
