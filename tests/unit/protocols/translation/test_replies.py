import json

import pytest

from saar_router.protocols.errors import ApiError
from saar_router.protocols.usage import Usage
from tests.support.solver.replies import Call, Said, events, sse, whole
from tests.support.translating import (
    CROSSINGS,
    QUESTION,
    answered,
    parsed,
    resent,
    sent,
    streamed,
    translation,
)


def chunk(reason=None, **delta):
    return sse({"choices": [{"delta": delta, "finish_reason": reason}]})


def fragment(index, arguments, call_id=None, name=None):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": call_id, "function": function}])


def blocks(stream):
    """The blocks of a Messages stream, which must come one after another."""
    found, is_open = [], False
    for event in stream:
        if event["type"] == "content_block_start":
            assert not is_open
            found.append([event["content_block"].get("id"), ""])
        if event["type"].startswith("content_block"):
            assert event["index"] == len(found) - 1
            is_open = event["type"] != "content_block_stop"
        if event["type"] == "content_block_delta":
            found[-1][1] += event["delta"].get("partial_json") or event["delta"]["text"]
    assert not is_open
    return found


@pytest.mark.parametrize("order", ["012012", "001122", "012210", "010212"])
def test_parallel_calls_keep_their_identity_however_they_interleave(order):
    pieces = {
        str(n): [fragment(n, '{"n": {}', f"call_{n}", "look"), fragment(n, f', "m": {n}}}')]
        for n in range(3)
    }
    upstream = [*(pieces[n].pop(0) for n in order), chunk("tool_calls")]
    expected = [[f"call_{n}", f'{{"n": {{}}, "m": {n}}}'] for n in range(3)]
    assert blocks(streamed("messages", "chat", upstream)) == expected
    output = streamed("responses", "chat", upstream)[-1]["response"]["output"]
    assert [[item["call_id"], item["arguments"]] for item in output] == expected


@pytest.mark.parametrize("index", [0, None])
def test_calls_that_share_an_index_are_told_apart_by_id(index):
    upstream = [fragment(index, "{}", "a", "look"), fragment(index, "", "b", "look"), chunk("stop")]
    stream = streamed("messages", "chat", upstream)
    assert blocks(stream) == [["a", "{}"], ["b", "{}"]]
    assert stream[-2]["delta"]["stop_reason"] == "tool_use"


def test_arguments_reach_the_client_as_they_come():
    translating = translation("messages", "chat", stream=True)
    translating.feed(fragment(0, "{}", "a", "look"))
    translating.feed(fragment(1, '{"text": "', "b", "write"))
    [event] = parsed(translating.feed(fragment(1, "long")))
    assert (event["index"], event["delta"]["partial_json"]) == (1, "long")


def test_line_breaks_around_calls_make_no_text_block():
    gap = chunk(content="\n")
    upstream = [gap, fragment(0, "{}", "a", "f"), gap, fragment(1, "{}", "b", "f"), chunk("stop")]
    assert blocks(streamed("messages", "chat", upstream)) == [["a", "{}"], ["b", "{}"]]
    upstream = [gap, chunk(content="Hi"), gap, chunk("stop")]
    assert blocks(streamed("messages", "chat", upstream)) == [[None, "\nHi\n"]]


def test_missing_repeated_and_odd_call_ids_are_replaced():
    earlier = {"role": "assistant", "content": [{"type": "tool_use", "id": "old", "name": "f"}]}
    given = ["new", "new", "old", "", "functions.f:0"]
    upstream = whole("chat", Said(calls=tuple(Call("f", {}, call_id) for call_id in given)))
    ids = [block["id"] for block in answered("messages", "chat", upstream, earlier)["content"]]
    assert ids[0] == "new"
    assert len(set(ids[1:]) - set(given)) == 4


@pytest.mark.parametrize("pool", ["chat", "responses"])
def test_cached_tokens_leave_the_input_count_of_messages(pool):
    said = Said("Hi", prompt_tokens=500, cached_tokens=400)
    usage = answered("messages", pool, whole(pool, said))["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"]) == (100, 400)
    assert streamed("messages", pool, events(pool, said))[-2]["usage"] == usage


def test_cache_reads_and_writes_join_the_prompt_count_of_chat():
    upstream = whole("messages", Said("Hi"))
    upstream["usage"]["cache_creation_input_tokens"] = 50
    translating = translation("chat", "messages")
    usage = json.loads(translating.reply(json.dumps(upstream).encode()))["usage"]
    assert usage["prompt_tokens"] == 550
    assert usage["prompt_tokens_details"] == {"cached_tokens": 400, "cache_write_tokens": 50}
    assert translating.usage == Usage(550, 20, 400, 50)


def test_a_chat_client_gets_stream_usage_only_when_it_asks():
    upstream = events("messages", Said("Hi"))
    assert "usage" not in streamed("chat", "messages", upstream)[-2]
    asked = streamed("chat", "messages", upstream, stream_options={"include_usage": True})
    assert asked[-2]["usage"]["total_tokens"] == 520


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
@pytest.mark.parametrize("client", ["messages", "responses"])
def test_reasoning_returns_under_the_name_that_the_pool_used(client, field):
    upstream = {"choices": [{"message": {"content": "Hi", field: "Hm."}}]}
    history = resent(client, answered(client, "chat", upstream))
    [message] = sent(client, "chat", *history)["messages"]
    assert message == {"role": "assistant", "content": "Hi", field: "Hm."}


def test_reasoning_of_unknown_origin_reaches_a_chat_pool_under_both_names():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "saar1.damaged"}
    [message] = sent("messages", "chat", {"role": "assistant", "content": [thinking]})["messages"]
    assert message["reasoning"] == message["reasoning_content"] == "Hm."


@pytest.mark.parametrize(("client", "pool"), CROSSINGS)
def test_reasoning_returns_whole_to_its_issuer_and_to_no_other(client, pool):
    upstream = whole(pool, Said("Hi", thought="Hm.", signature="s3cr3t"))
    history = resent(client, answered(client, pool, upstream))
    back = sent(client, pool, *history)
    if pool == "responses":
        assert back["input"][0] == upstream["output"][0]
    else:
        assert back["messages"] == resent(pool, upstream)
    elsewhere = json.dumps(sent(client, pool, *history, served="another"))
    assert "Hm." not in elsewhere
    assert "s3cr3t" not in elsewhere


def test_redacted_thinking_survives_a_responses_client():
    redacted = {"type": "redacted_thinking", "data": "opaque"}
    output = answered("responses", "messages", {"content": [redacted]})["output"]
    assert sent("responses", "messages", *output)["messages"][0]["content"] == [redacted]


def test_equal_reasoning_is_signed_differently():
    upstream = whole("chat", Said(thought="Hm."))
    assert (
        len({answered("messages", "chat", upstream)["content"][0]["signature"] for _ in "ab"}) == 2
    )


PATCH = {"type": "custom", "name": "patch", "format": {"syntax": "lark", "definition": "start: X"}}


@pytest.mark.parametrize("pool", ["chat", "messages"])
def test_custom_and_namespaced_tools_go_both_ways(pool):
    namespace = {"type": "namespace", "name": "mcp." + "x" * 70, "tools": [PATCH]}
    tools = [
        PATCH,
        namespace,
        {**namespace, "name": "a", "tools": [{"type": "function", "name": "b"}]},
    ]
    offered = [tool.get("function", tool) for tool in sent("responses", pool, tools=tools)["tools"]]
    assert "start: X" in offered[0]["description"]
    assert len(offered[1]["name"]) == 64
    said = Said(calls=tuple(Call(tool["name"], {"input": "*** Begin\n"}) for tool in offered))
    for output in (
        answered("responses", pool, whole(pool, said), tools=tools)["output"],
        streamed("responses", pool, events(pool, said), tools=tools)[-1]["response"]["output"],
    ):
        assert [(i["type"], i.get("namespace"), i["name"], i.get("input")) for i in output] == [
            ("custom_tool_call", None, "patch", "*** Begin\n"),
            ("custom_tool_call", namespace["name"], "patch", "*** Begin\n"),
            ("function_call", "a", "b", None),
        ]
        [back] = sent("responses", "messages", *output, tools=tools)["messages"]
        assert [(b["name"], b["input"]) for b in back["content"]] == [
            (call.name, call.arguments) for call in said.calls
        ]


def test_a_chat_clients_custom_tool_goes_both_ways():
    tools = [{"type": "custom", "custom": {"name": "patch"}}]
    said = Said(calls=(Call("patch", {"input": "text"}, "a"),))
    [message] = resent("chat", answered("chat", "messages", whole("messages", said), tools=tools))
    assert message["tool_calls"][0]["custom"] == {"name": "patch", "input": "text"}
    assert sent("chat", "messages", message)["messages"][0]["content"][0]["input"] == {
        "input": "text"
    }
    stream = streamed("chat", "messages", events("messages", said), tools=tools)
    assert stream[2]["choices"][0]["delta"]["tool_calls"] == [
        {"index": 0, "custom": {"input": "text"}}
    ]


def test_tools_that_would_share_a_name_are_refused():
    member = {"type": "function", "name": "b"}
    tools = [member | {"name": "a__b"}, {"type": "namespace", "name": "a", "tools": [member]}]
    with pytest.raises(ApiError, match="a__b"):
        translation("responses", "chat", tools=tools)


def test_refusals_stay_refusals():
    upstream = {"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]}
    message = answered("messages", "chat", upstream)
    assert (message["stop_reason"], message["content"][0]["text"]) == ("refusal", "No.")
    [item] = answered("responses", "chat", upstream)["output"]
    assert item["content"] == [{"type": "refusal", "refusal": "No."}]
    upstream = {"content": [], "stop_reason": "refusal", "stop_details": {"explanation": "No."}}
    [choice] = answered("chat", "messages", upstream)["choices"]
    assert (choice["finish_reason"], choice["message"]["refusal"]) == ("content_filter", "No.")


@pytest.mark.parametrize(("client", "pool"), CROSSINGS)
def test_a_reply_cut_short_says_so_even_inside_a_call(client, pool):
    said = Said(calls=(Call("f", {}),), cut_short=True)
    reason = {"chat": '"length"', "messages": '"max_tokens"', "responses": '"max_output_tokens"'}
    assert reason[client] in json.dumps(answered(client, pool, whole(pool, said)))
    assert reason[client] in json.dumps(streamed(client, pool, events(pool, said))[-2:])


def test_the_stop_sequence_that_vllm_names_reaches_a_messages_client():
    choice = {"message": {"content": "Hi"}, "finish_reason": "stop", "stop_reason": "END"}
    message = answered("messages", "chat", {"choices": [choice]}, stop_sequences=["END"])
    assert (message["stop_reason"], message["stop_sequence"]) == ("stop_sequence", "END")


@pytest.mark.parametrize(("arguments", "reason"), [('{"a": ', "stop_sequence"), ("{}", "tool_use")])
def test_a_call_that_a_stop_sequence_cut_off_is_not_to_be_run(arguments, reason):
    stopped = sse({"choices": [{"delta": {}, "finish_reason": "stop", "stop_reason": "END"}]})
    upstream = [fragment(0, arguments, "a", "f"), stopped]
    stream = streamed("messages", "chat", upstream, stop_sequences=["END"])
    assert stream[-2]["delta"]["stop_reason"] == reason


def test_a_chat_stream_needs_a_finish_reason_but_no_done():
    text = chunk(content="Hi")
    assert streamed("messages", "chat", [text, chunk("stop")])[-1]["type"] == "message_stop"
    assert streamed("messages", "chat", [text, sse("[DONE]")])[-1]["type"] == "content_block_delta"


FAILED = {"status": "failed", "error": {"code": "server_error", "message": "Out of memory"}}


@pytest.mark.parametrize(
    ("pool", "event", "status"),
    [
        ("responses", {"type": "response.failed", "response": FAILED}, 502),
        ("responses", {"type": "error", "code": "rate_limit_exceeded", "message": "memory"}, 429),
        (
            "messages",
            {"type": "error", "error": {"type": "overloaded_error", "message": "memory"}},
            503,
        ),
        ("chat", {"error": {"type": "InternalServerError", "code": 500, "message": "memory"}}, 500),
        ("chat", {"error": "memory"}, 502),
    ],
)
def test_an_error_in_mid_stream_carries_its_cause_and_no_stop(pool, event, status):
    translating = translation("chat" if pool == "messages" else "messages", pool, QUESTION)
    for early in events(pool, Said("Hello there, world"))[:4]:
        translating.feed(early)
    with pytest.raises(ApiError, match="memory") as failure:
        translating.feed(sse(event))
    assert failure.value.status == status
    assert translating.finish() == []


@pytest.mark.parametrize(("client", "pool"), CROSSINGS[:4])
@pytest.mark.parametrize("body", [b"", b"<html>", b"{}", b'{"error": {"message": "No."}}'])
def test_a_reply_without_an_answer_is_the_pools_fault(client, pool, body):
    with pytest.raises(ApiError) as failure:
        translation(client, pool).reply(body)
    assert failure.value.status == 502
