"""A session's turns in order, each with its explanation."""

from collections import defaultdict
from typing import Any

import msgspec

from saar_router.memory._ledger.tables import is_assessed
from saar_router.memory._ledger.trace import Trace
from saar_router.server._dashboard import explanation
from saar_router.server._dashboard.origins import Origins
from saar_router.server._dashboard.privacy import hide_addresses

TIMELINE_VERSION = 1
MAX_TURNS = 5000
"""A timeline is built whole in memory, and a client may never change its session id."""


class ExplainedTurn(Trace, kw_only=True):
    marks: list[str] = []
    why: str = ""
    details: dict[str, list[str]] = {}
    number: int = 0
    """Its place in the session, from 1. Turns that are no longer kept count too."""
    chosen_at: int | None = None
    """For a turn that stayed or was locked: the number of the turn that chose its pool."""


class Timeline(msgspec.Struct, kw_only=True):
    """Within one `version`, fields are only ever added."""

    version: int = TIMELINE_VERSION
    session_id: str
    """Empty for a lone turn that had no session id."""
    complete: bool
    """False when turns are missing: expired, lost, or before the latest `MAX_TURNS`."""
    switches: int
    cost: float
    baseline_cost: float
    baseline_pools: list[str]
    turns: list[ExplainedTurn]
    assessed_turns: int = 0
    short_turns: int = 0
    """Those of the assessed turns that got less quality than they preferred."""
    running: bool = False
    """A further turn has begun, and not ended yet."""


def explained(trace: dict[str, Any], *, with_addresses: bool = True) -> ExplainedTurn:
    turn = msgspec.convert(trace, ExplainedTurn)
    if not with_addresses:
        hide_addresses(turn)
    turn.marks, turn.why = explanation.marks(turn), explanation.why(turn)
    turn.details = explanation.details(turn)
    return turn


def _has_gaps(turns: list[ExplainedTurn]) -> bool:
    """Each agent counts its turns from 0. Parallel and failed ones repeat a number."""
    numbers = defaultdict(set)
    for turn in turns:
        numbers[turn.caller, turn.agent_id].add(turn.turn)
    return any(max(seen) >= len(seen) for seen in numbers.values())


def timeline_of(
    traces: list[dict[str, Any]],
    *,
    is_excerpt: bool = False,
    requests: int = 0,
    with_addresses: bool = True,
) -> Timeline:
    """`traces` has at least one, oldest first. `requests` counts the session's, kept or not."""
    turns = [explained(trace, with_addresses=with_addresses) for trace in traces]
    has_gaps = bool(turns[0].session_id) and (
        is_excerpt or _has_gaps(turns) or requests > len(turns) >= MAX_TURNS
    )
    first, missing = turns[0], 0
    if is_excerpt:
        missing = first.turn
    elif has_gaps and (first.turn or first.agent_id or len(turns) >= MAX_TURNS):
        missing = max(0, requests - len(turns))
    origins = Origins()
    for number, turn in enumerate(turns, start=missing + 1):
        turn.number, turn.chosen_at = number, origins.follow(turn, number)
    # A trace of an earlier release does not say whether it fell short.
    known = (turn for turn, trace in zip(turns, traces, strict=True) if "fell_short" in trace)
    assessed = list(filter(is_assessed, known))
    return Timeline(
        session_id=turns[0].session_id,
        complete=not has_gaps,
        switches=sum(turn.switched for turn in turns),
        cost=sum(turn.cost for turn in turns),
        baseline_cost=sum(turn.baseline_cost for turn in turns),
        baseline_pools=sorted({turn.baseline_pool for turn in turns} - {""}),
        turns=turns,
        assessed_turns=len(assessed),
        short_turns=sum(turn.fell_short for turn in assessed),
    )
