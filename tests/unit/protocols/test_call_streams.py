"""Whatever shape a pool streams its calls in, every client gets them whole, under recorded ids."""

import json

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

from saar_router.resources.pool import Api
from tests.support.odd_streams import CALLS, SHAPES, A, piece, stream_of
from tests.support.replies import Answer, event, parse_events
from tests.support.solver.replies import Call, Said, events
from tests.unit.protocols.passing import passage_for


def calls_in(client, stream):
    """The id, the name and the arguments of each call, as the client puts them together."""
    parts = parse_events(stream)
    if client is Api.CHAT:
        state = ChatCompletionStreamState()
        for part in parts:
            state.handle_chunk(ChatCompletionChunk.construct(**part))
        calls = state.current_completion_snapshot.choices[0].message.tool_calls
        found = [[call.id, call.function.name, call.function.arguments] for call in calls]
    elif client is Api.RESPONSES:
        items = parts[-1]["response"]["output"]
        found = [[item["call_id"], item["name"], item["arguments"]] for item in items]
    else:
        assert parts[-2]["delta"]["stop_reason"] == "tool_use"
        found = []
        for part in parts:
            if block := part.get("content_block"):
                found.append([block["id"], block["name"], ""])
            elif part["type"] == "content_block_delta":
                found[part["index"]][2] += part["delta"]["partial_json"]
    return [(call_id, name, json.loads(arguments)) for call_id, name, arguments in found]


def heard(client, spoken, chunks):
    passage = passage_for(client, spoken, stream=True)
    calls = calls_in(client, b"".join(map(passage.feed, chunks)) + passage.close())
    assert passage.failure is None
    assert sorted(passage.reply.call_ids) == sorted(call[0] for call in calls)
    return [call[1:] for call in calls]


@pytest.mark.parametrize("client", Api)
@pytest.mark.parametrize("shape", SHAPES)
def test_both_calls_arrive_whole(client, shape):
    assert heard(client, Api.CHAT, stream_of(SHAPES[shape])) == CALLS


@pytest.mark.parametrize("client", [Api.MESSAGES, Api.RESPONSES])
@pytest.mark.parametrize(
    ("steps", "calls"),
    [
        ([piece(0, "a", "read", "{}"), piece(0, arguments=A)], CALLS[:1]),
        ([piece(0, None, "read", A), piece(0, None, "read", A)], CALLS[:1] * 2),
        ([piece(0, "a", "read", A), piece(1, "a", "read", A)], CALLS[:1] * 2),
        ([piece(0, "a", "read", "{}"), piece(1, "b", "read", "")], [("read", {})] * 2),
    ],
    ids=["an empty object first", "the same call twice", "one id twice", "no arguments"],
)
def test_calls_that_are_easily_confused(client, steps, calls):
    assert heard(client, Api.CHAT, stream_of(steps)) == calls


def test_a_stream_in_openais_shape_keeps_its_bytes():
    passage = passage_for(Api.CHAT, Api.CHAT, stream=True, stream_options={"include_usage": True})
    chunks = stream_of(SHAPES["interleaved"])
    assert list(map(passage.feed, chunks)) == chunks


@pytest.mark.parametrize("client", Api)
def test_an_unstreamed_call_without_an_id_and_with_an_object_gets_both_mended(client):
    body = Answer(calls=["a"]).body("chat", "m")
    body["choices"][0]["message"]["tool_calls"] = [piece(None, None, *CALLS[0])]
    passage = passage_for(client, Api.CHAT)
    reply = passage.whole(json.dumps(body).encode()).decode()
    [call_id] = passage.reply.call_ids
    assert len(call_id) > 16
    assert call_id in reply
    compact = '{"path":"a}{b"}'
    assert (compact if client is Api.MESSAGES else json.dumps(compact)) in reply


SAID = Said(calls=tuple(Call(name, arguments) for name, arguments in CALLS))


@pytest.mark.parametrize("client", [Api.CHAT, Api.MESSAGES])
@pytest.mark.parametrize(
    "left_out",
    [
        ["arguments.delta"],
        ["arguments.", "item.added"],
        ["arguments.", "item.done"],
        ["output_item"],
    ],
    ids=" and ".join,
)
def test_a_responses_pool_may_leave_events_out(client, left_out):
    chunks = [e for e in events("responses", SAID) if not any(n.encode() in e for n in left_out)]
    assert heard(client, Api.RESPONSES, chunks) == CALLS


@pytest.mark.parametrize("client", [Api.CHAT, Api.RESPONSES])
@pytest.mark.parametrize("with_deltas", [True, False])
def test_a_messages_pool_may_send_a_calls_input_at_its_start(client, with_deltas):
    parts = parse_events(b"".join(events("messages", SAID)))
    for part in parts:
        if part["type"] == "content_block_start":
            part["content_block"]["input"] = CALLS[part["index"]][1]
    kept = [part for part in parts if with_deltas or part["type"] != "content_block_delta"]
    assert heard(client, Api.MESSAGES, [event(part, part["type"]) for part in kept]) == CALLS
