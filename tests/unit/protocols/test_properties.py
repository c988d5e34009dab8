import json
from codecs import BOM_UTF8

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saar_router.protocols.errors import ApiError
from saar_router.protocols.facts import read_turn
from saar_router.protocols.identity import identify
from saar_router.protocols.passage import Passage
from saar_router.protocols.requests import parse_request
from saar_router.resources.pool import Api
from tests.support.deciding import pool, table_of
from tests.support.replies import Answer, parse_events
from tests.unit.protocols.passing import (
    LINE_ENDS,
    body_for,
    every_pair,
    passage_for,
    with_line_ends,
)

POOL = table_of(pool("p")).pools["p"]
APIS = st.sampled_from(list(Api))
ANSWERS = st.builds(
    Answer,
    text=st.text(max_size=12) | st.sampled_from(['"usage":{', "\n\ndata: [DONE]", "tool_calls"]),
    calls=st.lists(st.sampled_from(["call_1", "call_2"]), unique=True),
    signature=st.sampled_from([None, "signed"]),
    cached=st.sampled_from([None, 0, 64]),
    id=st.just("resp_1"),
)


def relay(api, pieces):
    fields = {"stream": True, "stream_options": {"include_usage": True}}
    passage = Passage(
        parse_request(api, body_for(api, [{"role": "user", "content": "hi"}], **fields)), POOL
    )
    return b"".join(map(passage.feed, pieces)) + passage.close(), passage


@given(APIS, ANSWERS, st.sampled_from([b"\n", b"\r\n"]), st.data())
def test_a_stream_cut_at_any_byte_gives_the_same_output_and_accounting(api, answer, newline, data):
    stream = b"".join(answer.events(api, "m")).replace(b"\n", newline)
    for pieces in cut_three_ways(stream, data):
        output, passage = relay(api, pieces)
        assert output == stream
        usage = passage.usage
        assert (usage.prompt_tokens, usage.cached_tokens) == (answer.prompt, answer.cached)
        assert usage.completion_tokens == answer.completion
        assert passage.reply.called_tool == bool(answer.calls)


def cut_three_ways(stream, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=6)))
    some = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    return [stream], some, [stream[at : at + 1] for at in range(len(stream))]


@given(APIS, APIS, ANSWERS, st.sampled_from([b"", BOM_UTF8]), LINE_ENDS, st.data())
def test_a_bom_and_any_line_ends_cut_at_any_byte_lose_no_event(
    client, spoken, answer, bom, ends, data
):
    plain = b"".join(answer.events(spoken, "m"))
    stream = bom + with_line_ends(plain, ends)

    def outcome(pieces):
        passage = passage_for(client, spoken, stream=True)
        output = b"".join(map(passage.feed, pieces)) + passage.close()
        events = parse_events(output)
        # A translation makes up ids.
        return events if client is spoken else len(events), passage.usage, passage.failure

    expected = outcome([plain])
    for pieces in cut_three_ways(stream, data):
        assert outcome(pieces) == expected


@pytest.mark.parametrize("api", Api)
def test_an_event_that_ends_in_cr_does_not_wait_for_the_next_byte(api):
    passage = passage_for(api, api, stream=True)
    for event in Answer().events(api, "m"):
        passage.feed(event.replace(b"\n", b"\r"))
    assert passage.reply.ended


@every_pair
def test_a_body_may_start_with_a_bom(client, spoken):
    body = BOM_UTF8 + json.dumps(Answer("words").body(spoken, "m")).encode()
    output = passage_for(client, spoken).whole(body)
    assert output.startswith(b"{")
    assert b"words" in output


WORDS = st.sampled_from(
    [
        "user",
        "assistant",
        "tool",
        "system",
        "text",
        "tool_use",
        "tool_result",
        "function_call",
        "function_call_output",
        "reasoning",
        "thinking",
        "compaction",
        "item_reference",
        "image_url",
        "message",
    ]
)
KEYS = st.sampled_from(
    [
        "role",
        "content",
        "type",
        "text",
        "id",
        "call_id",
        "tool_call_id",
        "tool_use_id",
        "tool_calls",
        "function",
        "name",
        "arguments",
        "output",
        "signature",
        "encrypted_content",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
ENTRIES = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "tool"])},
    optional=dict.fromkeys(("type", "content", "tool_calls", "call_id", "output"), VALUES),
)


@given(APIS, st.lists(ENTRIES | VALUES, max_size=4))
def test_any_history_is_refused_with_a_400_or_passed_on_with_only_the_model_changed(api, entries):
    body = body_for(api, entries)
    try:
        request = parse_request(api, body)
        read_turn(request, identify({}), {}, "").activity()
        sent = Passage(request, POOL).take_body()
    except ApiError as error:
        assert error.status == 400
    else:
        assert json.loads(sent) == json.loads(body) | {"model": "p-model"}
