"""Plays recorded sessions through the decision function, under one configuration."""

import dataclasses
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from saar_router.evaluation.learner import Learner
from saar_router.evaluation.recordings.recording import RecordedTurn
from saar_router.policy._lookahead.lookahead import has_cooled
from saar_router.policy._lookahead.outlook import turn_cost
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy._settling.settle import accept, settle
from saar_router.policy.decide import decide
from saar_router.policy.outcome import Choice
from saar_router.policy.routes import Route, RoutingTable
from saar_router.policy.situation import Situation
from saar_router.policy.state import Pool, Recall, Replica, Session
from saar_router.policy.turn import Turn
from saar_router.resources.configuration import Configuration

_REFRESHES = 100


class Played(NamedTuple):
    pool: Pool
    route: Route
    switched: bool
    idle: bool
    cost: float


def cost_on(pool: Pool, recorded: RecordedTurn, *, warm: bool) -> float:
    prompt = recorded.turn.context_tokens
    share = warm * recorded.prefix_tokens / max(1, prompt)
    return turn_cost(pool.spec.price, prompt, share, recorded.output_tokens)


def offline_table(configuration: Configuration) -> RoutingTable:
    """A table for `decide` in which each pool has one healthy replica."""
    pools = {
        name: Pool(name, pool.spec, [Replica(name)], pool.spec.context_length)
        for name, pool in configuration.pools.items()
    }
    return RoutingTable(configuration, pools)


def replay(
    configuration: Configuration, sessions: Sequence[Sequence[RecordedTurn]]
) -> Iterator[Played | None]:
    """None for a turn that no pool can take. Lookahead learns from earlier sessions only."""
    table = offline_table(configuration)
    learner, draws = Learner(table), random.Random(0)
    refresh_after, unread = sum(map(len, sessions)) / _REFRESHES, 0
    for number, turns in enumerate(sessions):
        session: Session | None = None
        for recorded in turns:
            turn = dataclasses.replace(recorded.turn, session_key=str(number), draw=draws.random())
            played, session = _serve(table, learner, session, turn, recorded)
            yield played
        unread += len(turns)
        if unread >= refresh_after:
            learner.refresh()
            unread = 0


def _serve(
    table: RoutingTable,
    learner: Learner,
    before: Session | None,
    turn: Turn,
    recorded: RecordedTurn,
) -> tuple[Played | None, Session | None]:
    recall = Recall(now=recorded.started, session=before)
    situation = Situation(turn, table, recall, outlooks=learner.outlooks, similarities={})
    choice = decide(situation)
    if not isinstance(choice, Choice):
        # A loop that outgrows its pool ends in an error. The client's retry starts afresh.
        turn.has_tool_results = False
        choice = decide(situation)
    if not isinstance(choice, Choice):
        return None, before
    choice = accept(situation, choice)
    assert choice.session and choice.route, "a replayed turn is routed and is no side request"
    switched = before is not None and before.pool != choice.pool.name
    idle = before is None or has_cooled(situation, choice.route, before)
    warm = not (switched or idle)
    reply = ReplyFacts(
        now=recorded.ended,
        prompt_tokens=turn.context_tokens,
        cached_tokens=warm * recorded.prefix_tokens,
        output_tokens=recorded.output_tokens,
    )
    settlement = settle(situation, choice, reply)
    learner.add(settlement.lessons)
    cost = cost_on(choice.pool, recorded, warm=warm)
    return Played(choice.pool, choice.route, switched, idle, cost), settlement.session
