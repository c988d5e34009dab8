"""Writes made-up weeks of spend and outcomes into the tour's database."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import product
from random import Random

from sqlalchemy import Connection

from demo.tour.cast import TEAMS, WORK
from saar_router._database.database import Database
from saar_router._outcomes.stores.contract import Row, Sums
from saar_router._outcomes.stores.in_database import DAYS
from saar_router._spend.contract import Amounts, Key
from saar_router._spend.in_database import add_rows
from saar_router.memory._accounts.periods import span_at
from saar_router.resources._caller import Period
from saar_router.resources._money import BILLION

_PAST_DAYS = 45
_RATED_SHARE = 0.6
_TURNS, _PROMPT_TOKENS, _REPLY_TOKENS = 8, 11_000, 300


def write_history(database_url: str) -> dict[str, float]:
    """Gives each team's budget, chosen so that on any day of the month one is about to run out."""
    now = datetime.now(UTC)
    rows = list(_made_up(now.date()))
    spend = {key: amounts for row, sums in rows for key, amounts in _spend_of(row, sums)}

    def write(connection: Connection) -> None:
        add_rows(connection, spend)
        days = [{**r._asdict(), **s._asdict(), "day": date.fromisoformat(r.day)} for r, s in rows]
        connection.execute(DAYS.insert(), days)

    database = Database(database_url)
    try:
        asyncio.run(database.write(write))
    finally:
        database.disconnect()
    return _budgets(rows, now)


def _made_up(today: date) -> Iterator[tuple[Row, Sums]]:
    chance = Random(0)
    days = (today - timedelta(ago) for ago in range(1, _PAST_DAYS + 1))
    for day, (caller, team), work in product(days, TEAMS.items(), WORK):
        bustle = chance.uniform(0.8, 1.4) * (0.35 if day.weekday() >= 5 else 1)
        sessions = math.ceil(team.sessions_a_day * work.share * bustle)
        rated = round(_RATED_SHARE * sessions)
        successes = sum(chance.random() < work.success_rate for _ in range(rated))
        row = Row(str(day), caller, work.decision, "Hybrid", work.pool, work.model)
        yield row, Sums(sessions, sessions * work.session_cost, rated, successes)


def _spend_of(row: Row, sums: Sums) -> Iterator[tuple[Key, Amounts]]:
    users = TEAMS[row.caller].users
    for weight, user in enumerate(reversed(users), start=1):
        share = weight / sum(range(len(users) + 1))
        calls = round(share * sums.sessions * _TURNS)
        prompt, cost = calls * _PROMPT_TOKENS, round(share * sums.cost * BILLION)
        amounts = Amounts(calls, cost, prompt, prompt * 3 // 4, 0, calls * _REPLY_TOKENS)
        yield Key(row.day, row.caller, user, row.pool, row.decision), amounts


def _budgets(rows: list[tuple[Row, Sums]], now: datetime) -> dict[str, float]:
    month = span_at(Period.MONTH, now.timestamp())
    days_left = month.seconds_left(now.timestamp()) / 86_400
    spent, pace = Counter[str](), Counter[str]()
    for row, sums in rows:
        cost = round(sums.cost * BILLION)
        spent[row.caller] += cost * (row.day >= str(month.first_day))
        pace[row.caller] += cost // _PAST_DAYS
    return {
        name: math.ceil((spent[name] + team.headroom * pace[name] * days_left) / BILLION)
        for name, team in TEAMS.items()
    }
