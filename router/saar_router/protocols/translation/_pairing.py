"""Every API refuses a tool call without its result, and a result without its call.

Clients leave both behind when a user interrupts a tool, or when they trim the history.
"""

from collections import Counter

from saar_router.protocols.translation.form import Message, Step, Text, ToolCall, ToolResult
from saar_router.protocols.translation.transcript import labelled

_NO_RESULT = "No result of this call was recorded."
_STRAY_RESULT = "Output of a tool:"


def paired(turns: list[Message | Step]) -> list[Message | Step]:
    mended: list[Message | Step] = []
    for turn in turns:
        mended.append(turn)
        if isinstance(turn, Step) and (turn.results or turn is not turns[-1]):
            call_ids = [block.id for block in turn.blocks if isinstance(block, ToolCall)]
            if call_ids != [result.call_id for result in turn.results]:
                mended += _pair(turn, Counter(call_ids))
    return mended


def _pair(step: Step, unanswered: Counter[str]) -> list[Message]:
    """Returns the results that answer no call, as the user's words."""
    results, strays = [], []
    for result in step.results:
        if unanswered[result.call_id]:
            unanswered[result.call_id] -= 1
            results.append(result)
        else:
            strays.append(Message("user", [Text(_STRAY_RESULT), *labelled(result)]))
    step.results = results + [ToolResult(id_, [Text(_NO_RESULT)]) for id_ in unanswered.elements()]
    return strays
