"""A session's turns in order, each with its explanation."""

from collections import defaultdict
from typing import Any

import msgspec

from saar_router.memory._ledger.tables import is_assessed
from saar_router.memory._ledger.trace import Trace
from saar_router.policy.outcome import Reason
from saar_router.server._dashboard import explanation

TIMELINE_VERSION = 1
MAX_TURNS = 5000
"""A timeline is built whole in memory, and a client may never change its session id."""

_STAYS = (
    Reason.PREFERRED_IS_CURRENT,
    Reason.PRICE_EXCEEDS_GAIN,
    Reason.LOOKAHEAD_STAY,
    Reason.SAME_USER_TURN,
    Reason.STICKY,
    Reason.SIDE_REQUEST,
)


class ExplainedTurn(Trace, kw_only=True):
    marks: list[str] = []
    why: str = ""
    details: dict[str, list[str]] = {}
    number: int = 0
    """Its place in the timeline, from 1."""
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


def explained(trace: dict[str, Any]) -> ExplainedTurn:
    turn = msgspec.convert(trace, ExplainedTurn)
    turn.marks, turn.why = explanation.marks(turn), explanation.why(turn)
    turn.details = explanation.details(turn)
    return turn


def _has_gaps(turns: list[ExplainedTurn]) -> bool:
    """Each agent counts its turns from 0. Parallel and failed ones repeat a number."""
    numbers = defaultdict(set)
    for turn in turns:
        numbers[turn.caller, turn.agent_id].add(turn.turn)
    return any(max(seen) >= len(seen) for seen in numbers.values())


def timeline_of(traces: list[dict[str, Any]], *, is_excerpt: bool = False) -> Timeline:
    """`traces` has at least one, oldest first."""
    turns = [explained(trace) for trace in traces]
    choices: dict[tuple[str, str, str], int] = {}
    for number, turn in enumerate(turns, start=1):
        # Each sub-agent has a memory of its own, as has each caller that uses this session id.
        place = turn.caller, turn.agent_id, turn.pool
        turn.number = number
        if turn.locked or turn.reason in _STAYS:
            turn.chosen_at = choices.get(place)
        elif turn.first_byte_ms is not None:
            choices[place] = number
    # A trace of an earlier release does not say whether it fell short.
    known = (turn for turn, trace in zip(turns, traces, strict=True) if "fell_short" in trace)
    assessed = list(filter(is_assessed, known))
    return Timeline(
        session_id=turns[0].session_id,
        complete=not turns[0].session_id or not (is_excerpt or _has_gaps(turns)),
        switches=sum(turn.switched for turn in turns),
        cost=sum(turn.cost for turn in turns),
        baseline_cost=sum(turn.baseline_cost for turn in turns),
        baseline_pools=sorted({turn.baseline_pool for turn in turns} - {""}),
        turns=turns,
        assessed_turns=len(assessed),
        short_turns=sum(turn.fell_short for turn in assessed),
    )
