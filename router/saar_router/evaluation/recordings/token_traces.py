"""Sessions without text: each line has `requests`, with times and token counts."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import msgspec

from saar_router.evaluation.recordings.recording import RecordedTurn, Recording
from saar_router.policy.turn import Turn

_Tokens = Annotated[int, msgspec.Meta(ge=0, le=10**9)]


class _Request(msgspec.Struct):
    t: float
    input_tokens: _Tokens
    output_tokens: _Tokens
    prefix_tokens: _Tokens
    tool_result: bool
    demand: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None


class _Session(msgspec.Struct):
    requests: list[_Request]


class TokenTraces:
    mark: ClassVar[str] = "requests"

    def __init__(self) -> None:
        self._sessions: list[list[_Request]] = []

    def add(self, record: dict[str, Any]) -> int:
        if requests := msgspec.convert(record, _Session, strict=False).requests:
            self._sessions.append(requests)
        return len(requests)

    def finish(self) -> Recording:
        requests = [request for session in self._sessions for request in session]
        outputs = sorted(request.output_tokens for request in requests)
        assumptions = ["Idle time is counted from the start of the previous request."]
        if unstated := sum(r.demand is None and not r.tool_result for r in requests):
            assumptions.append(
                f"{unstated:,} user messages state no demand. It is assumed to be the rank of the "
                "reply's length in this file, from 0 for the shortest to 1 for the longest."
            )
        sessions = [list(_turns(session, outputs)) for session in self._sessions]
        return Recording(format="token traces", sessions=sessions, assumptions=assumptions)


def _turns(session: list[_Request], outputs: list[int]) -> Iterator[RecordedTurn]:
    opening = None
    for request in session:
        if opening is None or not request.tool_result:
            opening = _rank(request, outputs) if request.demand is None else request.demand
        yield _turn(request, opening if request.demand is None else request.demand)


def _rank(request: _Request, outputs: list[int]) -> float:
    output = request.output_tokens
    return (bisect_left(outputs, output) + bisect_right(outputs, output)) / (2 * len(outputs))


def _turn(request: _Request, demand: float) -> RecordedTurn:
    output, prefix = request.output_tokens, min(request.prefix_tokens, request.input_tokens)
    turn = Turn(
        model="",
        stated_demand=demand,
        context_tokens=request.input_tokens,
        history_tokens=prefix,
        has_tools=request.tool_result,
        has_tool_results=request.tool_result,
    )
    return RecordedTurn(
        turn=turn, started=request.t, ended=request.t, output_tokens=output, prefix_tokens=prefix
    )
