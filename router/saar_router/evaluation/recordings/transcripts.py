"""Whole conversations: each line has `messages`, and each assistant message was one turn."""

from typing import Any, ClassVar, Literal

import msgspec

from saar_router.evaluation.recordings.recording import RecordedTurn, Recording
from saar_router.policy.turn import Turn
from saar_router.protocols.errors import ApiError
from saar_router.protocols.facts import read_turn
from saar_router.protocols.identity import identify
from saar_router.protocols.requests import parse_request
from saar_router.protocols.requests.size import BYTES_PER_TOKEN
from saar_router.resources.pool import Api


class _Message(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Any = None


class _Transcript(msgspec.Struct):
    messages: list[_Message]


class Transcripts:
    mark: ClassVar[str] = "messages"

    def __init__(self) -> None:
        self._sessions: list[list[RecordedTurn]] = []

    def add(self, record: dict[str, Any]) -> int:
        messages = msgspec.convert(record, _Transcript).messages
        api = Api.MESSAGES if any(map(_has_tool_blocks, messages)) else Api.CHAT
        turns: list[RecordedTurn] = []
        for index, message in enumerate(messages):
            if index and message.role == "assistant":
                turn = _request_before(record, index, api)
                if turns and turn.has_tool_results:
                    # The demand is estimated from this, so the loop keeps that of its opening.
                    turn.activity = turns[-1].turn.activity
                reply = msgspec.json.encode(record["messages"][index])
                earlier = turns[-1].turn.context_tokens if turns else 0
                turns.append(
                    RecordedTurn(
                        turn=turn,
                        started=0,
                        ended=0,
                        output_tokens=len(reply) // BYTES_PER_TOKEN,
                        prefix_tokens=min(earlier, turn.context_tokens),
                    )
                )
        if turns:
            self._sessions.append(turns)
        return len(turns)

    def finish(self) -> Recording:
        assumptions = [
            "Transcripts state no demand. It is the router's own estimate from the text.",
            f"A token is taken to be {BYTES_PER_TOKEN} bytes, and no session is ever idle.",
        ]
        return Recording(format="transcripts", sessions=self._sessions, assumptions=assumptions)


def _has_tool_blocks(message: _Message) -> bool:
    return isinstance(message.content, list) and any(
        isinstance(part, dict) and part.get("type") == "tool_use" for part in message.content
    )


def _request_before(record: dict[str, Any], index: int, api: Api) -> Turn:
    """Read as the server would have read it."""
    body: dict[str, Any] = {key: record[key] for key in ("system", "tools") if key in record}
    body |= {"model": record.get("model") or "auto", "messages": record["messages"][:index]}
    try:
        turn = read_turn(parse_request(api, msgspec.json.encode(body)), identify({}), {}, "")
        activity = turn.activity()
    except ApiError as error:
        raise ValueError(error.message) from None
    # The request's bytes would otherwise stay in memory, once for each turn.
    turn.activity = lambda: activity
    turn.side_request = None
    return turn
