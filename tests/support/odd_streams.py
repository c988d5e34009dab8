"""Two tool calls, in each shape in which a chat backend has been seen to stream them."""

from tests.support.replies import event

CALLS = [("read", {"path": "a}{b"}), ("write", {"text": {"n": 1}})]
A, B = '{"path": "a}{b"}', '{"text": {"n": 1}}'
# The second piece of B begins with a brace, as a new call's arguments would.
A1, A2, B1, B2 = A[:12], A[12:], B[:9], B[9:]


def piece(index=None, call_id=None, name=None, arguments=None):
    function = {"name": name, "arguments": arguments}
    stated = {"index": index, "id": call_id, "function": _stated(function)}
    return _stated(stated)


def _stated(fields):
    return {name: value for name, value in fields.items() if value is not None}


def _four(indexes, ids, names=("read", None, "write", None)):
    return [piece(*each) for each in zip(indexes, ids, names, (A1, A2, B1, B2), strict=True)]


_NONE, _ONCE, _ALWAYS = [None] * 4, ["a", None, "b", None], ["a", "a", "b", "b"]
_NAMES = ("read", "read", "write", "write")
_USUAL = _four([0, 0, 1, 1], _ONCE)

SHAPES = {
    "as OpenAI": _USUAL,
    "no index": _four(_NONE, _ONCE),
    "one index": _four([0] * 4, _ONCE),
    "indexes from one": _four([1, 1, 2, 2], _ONCE),
    "an index that counts chunks": _four(range(4), _ONCE),
    "an index only at first": _four([0, None, 1, None], _ONCE),
    "no id": _four([0, 0, 1, 1], _NONE),
    "no id and no index": _four(_NONE, _NONE),
    "no id and one index": _four([0] * 4, _NONE),
    "empty ids and names later": _four([0, 0, 1, 1], ["a", "", "b", ""], ["read", "", "write", ""]),
    "id and name in every chunk": _four([0, 0, 1, 1], _ALWAYS, _NAMES),
    "a new id in every chunk": _four([0, 0, 1, 1], "axby"),
    "numbers as ids": _four([0, 0, 1, 1], [7, None, 8, None]),
    "interleaved": [_USUAL[n] for n in (0, 2, 1, 3)],
    "interleaved under one index": [_four([0] * 4, _ALWAYS)[n] for n in (0, 2, 1, 3)],
    "whole calls in one delta": [[piece(None, "", "read", A), piece(None, "", "write", B)]],
    "objects as arguments": [piece(0, "a", *CALLS[0]), piece(1, "b", *CALLS[1])],
    "names in pieces": [
        piece(0, "a", "re"),
        piece(0, None, "ad"),
        piece(0, arguments=A),
        *_USUAL[2:],
    ],
    "the name after the arguments": [piece(0, "a", None, A), piece(0, name="read"), *_USUAL[2:]],
    "a summary after the pieces": [*_USUAL, piece(0, "a", "read", A), piece(1, "b", "write", B)],
    "a reason after each call": [*_USUAL[:2], "tool_calls", *_USUAL[2:], "tool_calls", None],
    "the reason stop": [*_USUAL, "stop", None],
    "no reason": [*_USUAL, None],
}


def stream_of(steps):
    """A step is a piece, a list of pieces, or a finish reason. A last None leaves the usual out."""
    choices = [{"delta": {"role": "assistant"}}]
    for step in filter(None, [*steps, steps[-1] and "tool_calls"]):
        if isinstance(step, str):
            choices.append({"delta": {}, "finish_reason": step})
        else:
            choices.append({"delta": {"tool_calls": step if isinstance(step, list) else [step]}})
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    usage = {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 12}
    chunks = [head | {"choices": [{"index": 0} | choice]} for choice in choices]
    return [*map(event, [*chunks, head | {"choices": [], "usage": usage}]), b"data: [DONE]\n\n"]
