"""Where a budget stands, for status, for GET /v1/budgets and for a reply's headers."""

import msgspec

from saar_router.memory._accounts.contract import WHOLE_CALLER, Answer, Hold, Terms
from saar_router.resources._money import BILLION


class Balance(msgspec.Struct, kw_only=True):
    """In the prices' currency."""

    amount: float
    spent: float
    remaining: float
    period: str
    resets_at: str


def balance(amount: int, spent: int, period: str, resets_at: str) -> Balance:
    return Balance(
        amount=amount / BILLION,
        spent=spent / BILLION,
        remaining=max(0, amount - spent) / BILLION,
        period=period,
        resets_at=resets_at,
    )


def headers_for(terms: Terms, hold: Hold, answer: Answer) -> list[tuple[bytes, bytes]]:
    headers = []
    for user, amount in hold.budgets.items():
        name = b"x-saar-budget" if user == WHOLE_CALLER else b"x-saar-user-budget"
        left = b"%d.%09d" % divmod(max(0, amount - answer.spent[user]), BILLION)
        headers.append((name + b"-remaining", left.rstrip(b"0").rstrip(b".")))
    if hold.span:
        headers.append((b"x-saar-budget-reset", hold.span.resets_at.encode()))
    rates = (b"requests", terms.requests, answer.requests), (b"tokens", terms.tokens, answer.tokens)
    for kind, limit, used in rates:
        if limit:
            headers.append((b"x-ratelimit-limit-" + kind, b"%d" % limit))
            headers.append((b"x-ratelimit-remaining-" + kind, b"%d" % max(0, limit - used)))
    return headers
