"""What a pool sends with its reply comes back to it as it was, and reaches no other model."""

import json
import re

import pytest

from tests.support.solver.replies import Call, Said, sse, whole
from tests.support.translating import CROSSINGS, answered, resent, sent, streamed, translation

CLIENTS = ["messages", "responses"]
SIGNATURE = {"google": {"thought_signature": "c2lnLTE="}}
CALL = {"id": "a", "type": "function", "function": {"name": "ls", "arguments": "{}"}}


def with_results(client, entries):
    """The entries, and a result for each of their calls."""
    if client == "responses":
        ids = [item["call_id"] for item in entries if "call_id" in item]
        results = [{"type": "function_call_output", "call_id": i, "output": "ok"} for i in ids]
    elif client == "chat":
        ids = [call["id"] for call in entries[0]["tool_calls"]]
        results = [{"role": "tool", "tool_call_id": i, "content": "ok"} for i in ids]
    else:
        ids = [block["id"] for block in entries[0]["content"] if "id" in block]
        blocks = [{"type": "tool_result", "tool_use_id": i, "content": "ok"} for i in ids]
        results = [{"role": "user", "content": blocks}]
    return ids, [*entries, *results]


def ids_in(body):
    return re.findall(r'"(?:id|call_id|tool_call_id|tool_use_id)": "([^"]+)"', json.dumps(body))


def after_stream(client, *deltas):
    """The entries that a client resends after a chat pool's stream."""
    chunks = [sse({"choices": [{"delta": delta}]}) for delta in deltas]
    chunks.append(sse({"choices": [{"delta": {}, "finish_reason": "stop"}]}))
    stream = streamed(client, "chat", chunks)
    if client == "responses":
        return stream[-1]["response"]["output"]
    blocks = [event["content_block"] for event in stream if "content_block" in event]
    for event in stream:
        for name in event.get("delta", {}).keys() & {"text", "thinking", "signature"}:
            blocks[event["index"]][name] += event["delta"][name]
    return [{"role": "assistant", "content": blocks}]


def after_body(client, **message):
    return resent(client, answered(client, "chat", {"choices": [{"message": message}]}))


@pytest.mark.parametrize(("client", "pool"), CROSSINGS)
@pytest.mark.parametrize("issued", ["functions.ls:0", "ls:12", "call_1__thought__" + "Ab+/" * 40])
def test_an_odd_id_is_plain_for_the_client_and_for_other_models(client, pool, issued):
    reply = answered(client, pool, whole(pool, Said(calls=(Call("ls", {}, issued),))))
    [given], history = with_results(client, resent(client, reply))
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,40}", given)
    assert ids_in(sent(client, pool, *history)) == [issued] * 2
    assert ids_in(sent(client, pool, *history, served="another")) == [given] * 2


@pytest.mark.parametrize("client", CLIENTS)
def test_an_id_that_the_pool_uses_on_every_turn_returns_on_every_turn(client):
    history, given = [], []
    for _ in range(3):
        reply = answered(
            client, "chat", whole("chat", Said(calls=(Call("ls", {}, "c0"),))), *history
        )
        ids, entries = with_results(client, resent(client, reply))
        history, given = history + entries, given + ids
    assert len(set(given)) == 3
    assert ids_in(sent(client, "chat", *history)) == ["c0"] * 6


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("way", ["whole", "with the call", "after the call"])
def test_a_thought_signature_returns_on_its_own_call(client, way):
    signed, second = CALL | {"extra_content": SIGNATURE}, CALL | {"id": "b"}
    if way == "whole":
        entries = after_body(client, tool_calls=[signed, second])
    else:
        late = [
            CALL | {"function": {"name": "ls", "arguments": "{ }"}},
            {"extra_content": SIGNATURE},
        ]
        pieces = [signed] if way == "with the call" else late
        entries = after_stream(client, *({"tool_calls": [piece]} for piece in [*pieces, second]))
    _, history = with_results(client, entries)
    message = sent(client, "chat", *history)["messages"][0]
    assert [call.get("extra_content") for call in message["tool_calls"]] == [SIGNATURE, None]
    assert message.keys() == {"role", "content", "tool_calls"}
    assert "c2lnLTE" not in json.dumps(sent(client, "chat", *history, served="another"))


@pytest.mark.parametrize("client", CLIENTS)
def test_reasoning_details_return_joined_with_their_signatures(client):
    text = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    encrypted = {"type": "reasoning.encrypted", "id": "a", "data": "opaque", "index": 0}
    entries = after_stream(
        client,
        {"reasoning": "Let", "reasoning_details": [text | {"text": "Let", "signature": ""}]},
        {"reasoning": " me.", "reasoning_details": [text | {"text": " me."}]},
        {"content": "Looking.", "reasoning_details": [text | {"signature": "signed"}]},
        {"tool_calls": [CALL | {"function": {"name": "ls", "arguments": "{ }"}}]},
        {"reasoning_details": [encrypted]},
    )
    _, history = with_results(client, entries)
    message = sent(client, "chat", *history)["messages"][0]
    joined = text | {"text": "Let me.", "signature": "signed"}
    assert (message["reasoning_details"], message["reasoning"]) == ([joined, encrypted], "Let me.")
    assert "opaque" not in json.dumps(sent(client, "chat", *history, served="another"))


def test_an_answer_without_calls_ends_in_its_text():
    """Claude Code prints a reply's last block as its result."""
    detail = {"type": "reasoning.encrypted", "data": "opaque"}
    [message] = after_stream("messages", {"content": "Hi"}, {"reasoning_details": [detail]})
    assert message["content"] == [{"type": "text", "text": "Hi"}]


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_thinking_part_of_the_content_is_reasoning_and_returns_as_that_part(client, stream):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "2+2"}]}
    parts = [thinking, {"type": "text", "text": "Four."}]
    if stream:
        entries = after_stream(client, *({"content": [part]} for part in parts))
    else:
        entries = after_body(client, content=parts)
    thought, text = entries if client == "responses" else entries[0]["content"]
    assert thought.get("thinking") == "2+2" or thought["summary"][0]["text"] == "2+2"
    assert text.get("text") == "Four." or [part["text"] for part in text["content"]] == ["Four."]
    assert sent(client, "chat", *entries)["messages"][0]["content"] == parts
    assert sent(client, "chat", *entries, served="another")["messages"][0]["content"] == "Four."


@pytest.mark.parametrize(("client", "pool"), CROSSINGS)
def test_a_name_that_the_pool_would_refuse_goes_both_ways(client, pool):
    name = "mcp__a.server__" + "long_" * 20
    tools = [
        {"type": "function", "function": {"name": name}} if client == "chat" else {"name": name}
    ]
    tools[0] |= {"type": "function"} if client == "responses" else {}
    [offered] = sent(client, pool, tools=tools)["tools"]
    short = offered.get("function", offered)["name"]
    assert re.fullmatch(r"[\w-]{1,64}", short)
    upstream = json.dumps(whole(pool, Said(calls=(Call(short, {}),)))).encode()
    reply = translation(client, pool, tools=tools).reply(upstream)
    assert f'"{name}"' in reply.decode()
    again = json.dumps(sent(client, pool, *resent(client, json.loads(reply)), tools=tools))
    assert again.count(f'"{short}"') == 2
