"""The callers' budgets, limits and priorities, as one router process holds them."""

import logging
import time
from collections.abc import Callable
from datetime import date

from saar_router._spend.contract import SpendUnavailable
from saar_router._spend.spend import Spend
from saar_router.memory._accounts.account import Books, Spawn
from saar_router.memory._accounts.accounts import Accounts, open_redis_accounts
from saar_router.memory._accounts.contract import Obstacle
from saar_router.resources.configuration import Configuration
from saar_router.server._limits.balance import Balance, balance
from saar_router.server._limits.reservation import Limited, Reservation
from saar_router.server.settings import Settings

log = logging.getLogger(__name__)


class Limits:
    def __init__(
        self, settings: Settings, spend: Spend, spawn: Spawn, on_error: Callable[[], None]
    ) -> None:
        self._spend = spend
        books = Books(
            redis=open_redis_accounts(settings.redis_url),
            recorded=self._recorded,
            spawn=spawn,
            on_error=on_error,
            routers=settings.workers,
        )
        self._accounts = Accounts(books)
        self._needs_warning = not settings.database_url
        self._limited: dict[str, Limited] = {}
        self._priorities: dict[str, int] = {}

    async def _recorded(self, caller: str, since: date) -> dict[str, int] | None:
        try:
            return await self._spend.by_user(caller, since)
        except SpendUnavailable:
            return None

    async def follow(self, configuration: Configuration) -> None:
        callers = configuration.callers
        await self._accounts.follow(callers)
        self._priorities = {name: caller.spec.priority for name, caller in callers.items()}
        self._limited = {
            name: self._limited.get(name) or Limited(account)
            for name, account in self._accounts.by_caller.items()
        }
        for name, limited in self._limited.items():
            limited.downgrade_to = tuple(callers[name].spec.pool_names)
        if self._needs_warning and any(caller.spec.budget for caller in callers.values()):
            self._needs_warning = False
            keeper = "Redis and the routers" if self._accounts.books.redis else "this process"
            log.warning(
                "A Caller has a budget, but there is no database: spend lasts only as long as %s. "
                "Set --database-url",
                keeper,
            )

    def open(self, caller: str, user: str) -> Reservation | None:
        """None for a caller without limits. Whoever opens one must settle it."""
        limited = self._limited.get(caller)
        return Reservation(limited, user) if limited else None

    def priority_of(self, caller: str) -> int:
        return self._priorities.get(caller, 0)

    def balances(self) -> dict[str, Balance]:
        """Over all routers, and a few seconds old at most."""
        found = {}
        for name, account in self._accounts.by_caller.items():
            if (span := account.span_at(time.time())) and (terms := account.terms).period:
                spent = account.spent(span)
                found[name] = balance(terms.amount or 0, spent, terms.period, span.resets_at)
        return found

    async def balances_of(self, caller: str, user: str) -> dict[str, Balance]:
        """As they are now: the caller's under `WHOLE_CALLER`, and the user's if it has one."""
        account = self._accounts.by_caller.get(caller)
        if account is None or (span := account.span_at(time.time())) is None:
            return {}
        budgets, period = account.terms.budgets_for(user), str(account.terms.period)
        spent = await account.look(span, budgets)
        return {
            whose: balance(amount, spent[whose], period, span.resets_at)
            for whose, amount in budgets.items()
        }

    def readings(self) -> dict[tuple[str, ...], float]:
        readings: dict[tuple[str, ...], float] = {}
        for name, each in self.balances().items():
            readings["budget_amount", name] = each.amount
            readings["budget_spent", name] = each.spent
            readings["budget_restores", name] = self._accounts.by_caller[name].restores
        for name, limited in self._limited.items():
            for limit in Obstacle:
                if limit is not Obstacle.SPENT:
                    readings["rate_limited", name, limit] = limited.refusals[limit]
        if accounts := self._accounts.by_caller.values():
            is_alone = any(account.is_alone for account in accounts)
            readings["limits_degraded",] = is_alone
            readings["limits_share",] = 1 / self._accounts.books.routers if is_alone else 1
        return readings

    async def close(self) -> None:
        await self._accounts.close()
