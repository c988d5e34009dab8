"""One process's own count of a caller. Without Redis it is the whole truth.

`redis/lua/account_take.lua` has the same rules, for the count over all routers.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from saar_router.memory._accounts.contract import WINDOW_SECONDS, Answer, Ask, Hold, Obstacle, Terms
from saar_router.memory._accounts.periods import Span


class Window:
    """What was used in the last minute, by the second."""

    def __init__(self) -> None:
        self._seconds: dict[int, int] = {}

    def add(self, second: int, count: int) -> None:
        if second not in self._seconds:
            self._forget_before(second)
        self._seconds[second] = self._seconds.get(second, 0) + count

    def take_back(self, second: int, count: int) -> None:
        if second in self._seconds:
            self._seconds[second] -= count

    def total(self, second: int) -> int:
        self._forget_before(second)
        return sum(self._seconds.values())

    def wait(self, second: int, limit: int | None) -> int:
        """The seconds until less than `limit` is used."""
        used, wait = self.total(second), 0
        if limit is not None and used >= limit:
            for past, count in sorted(self._seconds.items()):
                used, wait = used - count, min(past - second, 0) + WINDOW_SECONDS
                if used < limit:
                    break
        return wait

    def _forget_before(self, second: int) -> None:
        while self._seconds and (oldest := next(iter(self._seconds))) <= second - WINDOW_SECONDS:
            del self._seconds[oldest]


class Spend:
    """One period's, by user. Each figure is at most the true one, so the highest is the best."""

    def __init__(self) -> None:
        self.known: Counter[str] = Counter()
        self.unshared: Counter[str] = Counter()
        """The part of `known` that the other routers have not heard of."""

    def raise_to(self, figures: Mapping[str, int]) -> list[str]:
        """Returns the users whose figures rose."""
        raised = [user for user, spent in figures.items() if spent > self.known[user]]
        for user in raised:
            self.known[user] = figures[user]
        return raised

    def add_unshared(self, hold: Hold, cost: int) -> None:
        for user in hold.budgets:
            self.known[user] += cost
            self.unshared[user] += cost

    def assuming(self, routers: int, user: str) -> int:
        """Had each of the routers spent as much unheard as this one."""
        return self.known[user] + (routers - 1) * self.unshared[user]


class Tally:
    def __init__(self) -> None:
        self.holds: dict[Hold, int] = {}
        """Each with the second in which it was admitted."""
        self.spend: defaultdict[Span | None, Spend] = defaultdict(Spend)
        self._requests = Window()
        self._tokens = Window()

    def take(self, terms: Terms, hold: Hold, ask: Ask, now: float, routers: int = 1) -> Answer:
        """Admits the request if it fits this router's share, as one of `routers`."""
        spend, second = self.spend[hold.span], int(now)
        answer = Answer({user: spend.assuming(routers, user) for user in hold.budgets})
        hold.amount = 0
        money = self._want_of_money(hold, ask, answer.spent, routers)
        if money is Obstacle.SPENT and not ask.moves_down:
            answer.obstacle = money
        elif hold not in self.holds:
            answer.obstacle, answer.retry_after = self._excess(terms, second, routers)
        if answer.obstacle is None and money is Obstacle.RESERVED:
            answer.obstacle = money
        if answer.obstacle is None:
            self.admit(hold, 0 if money else ask.amount, now)
        answer.requests = self._requests.total(second) * routers
        answer.tokens = self._tokens.total(second) * routers
        return answer

    def _want_of_money(
        self, hold: Hold, ask: Ask, spent: Mapping[str, int], routers: int
    ) -> Obstacle | None:
        found = None
        for user, amount in hold.budgets.items():
            left = math.inf if ask.beyond is None else amount + ask.beyond - spent[user]
            if left <= 0:
                return Obstacle.SPENT
            if routers * sum(each.amount for each in self.holds if user in each.budgets) >= left:
                found = Obstacle.RESERVED
        return found

    def _excess(self, terms: Terms, second: int, routers: int) -> tuple[Obstacle | None, int]:
        def share(limit: int | None) -> int | None:
            return limit and math.ceil(limit / routers)

        requests = self._requests.wait(second, share(terms.requests))
        tokens = self._tokens.wait(second, share(terms.tokens))
        if requests or tokens:
            return (Obstacle.TOKENS, tokens) if tokens > requests else (Obstacle.REQUESTS, requests)
        if (slots := share(terms.concurrency)) and len(self.holds) >= slots:
            return Obstacle.CONCURRENCY, 0
        return None, 0

    def admit(self, hold: Hold, amount: int, now: float) -> None:
        hold.amount = amount
        if hold not in self.holds:
            second = self.holds[hold] = int(now)
            self._requests.add(second, 1)
            self._tokens.add(second, hold.tokens)

    def release(self, hold: Hold, tokens: int, now: float) -> None:
        if (admitted := self.holds.pop(hold, None)) is None:
            return
        if tokens > hold.tokens:
            self._tokens.add(int(now), tokens - hold.tokens)
        else:
            self._tokens.take_back(admitted, hold.tokens - tokens)
