"""One request's dealings with its caller's account: reserve before a call, and settle after it."""

import asyncio
import random
import time
from collections import Counter
from dataclasses import dataclass, field

from saar_router._random_hex import random_hex
from saar_router.memory._accounts.account import Account
from saar_router.memory._accounts.contract import WHOLE_CALLER, Answer, Ask, Hold, Obstacle
from saar_router.memory._ledger.trace import Trace
from saar_router.policy._budgets.forecast import Forecast, Size
from saar_router.policy._spent import SpentBudget
from saar_router.policy.state import Pool
from saar_router.resources._money import BILLION, billionths
from saar_router.server._limits.balance import headers_for
from saar_router.server._limits.errors import rate_limited

_PATIENCE_SECONDS: dict[Obstacle | None, float] = {
    # Reservations are generous, so a budget that is all reserved is seldom about to be spent.
    Obstacle.RESERVED: 20,
    # A client's last reply may have reached it before that request was settled.
    Obstacle.CONCURRENCY: 0.02,
}
_FIRST_PAUSE_SECONDS = 0.04
_LONGEST_PAUSE_SECONDS = 0.5
_MOST_RESERVED = 10**15
"""Sums of reservations must fit 64 bits, whatever output limit a request states."""


@dataclass(slots=True)
class Limited:
    """A caller that has a budget or a limit."""

    account: Account
    downgrade_to: tuple[str, ...] = ()
    forecast: Forecast = field(default_factory=Forecast)
    refusals: Counter[Obstacle] = field(default_factory=Counter)


class Reservation:
    def __init__(self, caller: Limited, user: str) -> None:
        self.headers: list[tuple[bytes, bytes]] = []
        """What was left when the request was admitted or refused."""
        self.spent: SpentBudget | None = None
        self.waited_ms = 0.0
        self._caller = caller
        self._user = user
        self._terms = terms = caller.account.terms
        span = caller.account.span_at(time.time())
        self._hold = Hold(id=random_hex(16), budgets=terms.budgets_for(user), span=span)
        self._forecasts: dict[str, tuple[Size, int]] = {}
        self._cleared: int | None = None
        """The most that the account has let it reserve. None before it is admitted."""
        self._is_open = False

    def is_left(self, pool: Pool) -> bool:
        return pool.name in self._caller.downgrade_to

    @property
    def grace(self) -> int:
        return self._terms.grace

    @property
    def may_move_down(self) -> bool:
        return bool(self._caller.downgrade_to)

    def expected(self, pool: Pool, size: Size) -> int:
        if not self._hold.budgets:
            return 0
        if pool.name not in self._forecasts:
            cost = self._caller.forecast.cost(pool.name, pool.spec.price, size)
            self._forecasts[pool.name] = size, billionths(min(cost, _MOST_RESERVED / BILLION))
        return self._forecasts[pool.name][1]

    async def reserve(self, ask: Ask, prompt_tokens: int) -> None:
        """Raises ApiError at a rate limit, and sets `spent` at a spent budget.

        Only a request's first call asks Redis, and a later one for a dearer pool.
        """
        hold = self._hold
        if self._cleared is not None and (ask.amount <= self._cleared or ask.beyond is None):
            hold.amount = ask.amount
            return
        if not self._is_open:
            hold.tokens, self._is_open = prompt_tokens, True
        answer = await self._take(ask)
        self.headers = headers_for(self._terms, hold, answer)
        self.spent = self._spent_budget(answer.spent)
        if answer.obstacle is None:
            self._cleared = 0 if ask.beyond is None else hold.amount
        elif answer.obstacle is not Obstacle.SPENT:
            account = self._caller.account
            self._caller.refusals[answer.obstacle] += 1
            raise rate_limited(account.name, self._terms, answer, is_share=account.is_alone)

    async def _take(self, ask: Ask) -> Answer:
        began, pause, account = time.monotonic(), _FIRST_PAUSE_SECONDS, self._caller.account
        answer, waited, before = await account.take(self._hold, ask), 0.0, self.waited_ms
        while waited < _PATIENCE_SECONDS.get(answer.obstacle, 0):
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause, waited = min(2 * pause, _LONGEST_PAUSE_SECONDS), time.monotonic() - began
            self.waited_ms = round(before + waited * 1000, 3)
            answer = await account.take(self._hold, ask)
        return answer

    async def look(self) -> SpentBudget | None:
        """For a dry run, which reserves nothing."""
        span, budgets = self._hold.span, self._hold.budgets
        return self._spent_budget(await self._caller.account.look(span, budgets)) if span else None

    def _spent_budget(self, spent: dict[str, int]) -> SpentBudget | None:
        budgets, span = self._hold.budgets, self._hold.span
        over = {user: spent[user] - amount for user, amount in budgets.items()}
        if span is None or max(over.values()) < 0:
            return None
        whose = WHOLE_CALLER if over[WHOLE_CALLER] >= 0 else self._user
        return SpentBudget(
            is_users=whose != WHOLE_CALLER,
            amount=budgets[whose] / BILLION,
            resets_at=span.resets_at,
            in_grace=max(over.values()) < self._terms.grace,
            downgrade_to=self._caller.downgrade_to,
        )

    def settle(self, trace: Trace) -> None:
        """Charges the trace's cost, once. It never waits."""
        if not self._is_open:
            return
        self._is_open, trace.budget_wait_ms = False, self.waited_ms
        tokens = trace.prompt_tokens + trace.completion_tokens
        tokens += sum(call.prompt_tokens + call.completion_tokens for call in trace.judge_calls)
        self._caller.account.settle(self._hold, billionths(trace.cost), tokens)
        if trace.status == 200 and not trace.error and trace.pool in self._forecasts:
            size, _ = self._forecasts[trace.pool]
            forecast = self._caller.forecast
            forecast.learn(trace.pool, size, trace.prompt_tokens, trace.completion_tokens)
