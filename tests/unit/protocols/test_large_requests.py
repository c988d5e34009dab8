"""What a request or a reply costs the router grows no faster than its size."""

import json
import tracemalloc

import pytest

from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import Passage
from saar_router.protocols.requests import parse_request
from saar_router.protocols.requests._value_limit import MAX_VALUES
from saar_router.protocols.translation import builder
from saar_router.protocols.translation.form import Message, Stop, Text
from saar_router.protocols.translation.transcript import late_system_text_as_user
from saar_router.resources.pool import Api
from tests.unit.protocols.passing import body_for, passage_for, pool_speaking

HELLO = {"role": "user", "content": "hi"}
MANY = b"[" + b"{}," * 2_000_000 + b"{}]"


@pytest.mark.parametrize("api", Api)
@pytest.mark.parametrize(
    ("entries", "fields"),
    [("MANY", {}), ([HELLO | {"content": "MANY"}], {}), ([HELLO], {"tools": "MANY"})],
    ids=["entries", "parts", "tools"],
)
def test_millions_of_values_are_refused_before_they_are_built(api, entries, fields):
    body = body_for(api, entries, **fields).replace(b'"MANY"', MANY)
    tracemalloc.start()
    try:
        with pytest.raises(ApiError, match="the limit is 500,000") as refusal:
            parse_request(api, body)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert refusal.value.status == 400
    assert peak_bytes < 1.1 * len(body)


def test_the_limit_counts_values_and_not_text_that_looks_like_them():
    def request_with(numbers):
        # The body has eight values besides the numbers.
        message = {"role": "user", "content": json.dumps([{"a": "\\"}] * 300_000)}
        return parse_request(Api.CHAT, body_for(Api.CHAT, [message], other=[0] * numbers))

    assert request_with(MAX_VALUES - 8).model == "auto"
    with pytest.raises(ApiError, match="too many"):
        request_with(MAX_VALUES - 7)


def test_values_count_at_any_depth():
    towers = b",".join([b"[" * 100 + b"]" * 100] * 6000)
    with pytest.raises(ApiError, match="too many"):
        parse_request(Api.CHAT, body_for(Api.CHAT, [HELLO], other=[7]).replace(b"7", towers))


def test_a_long_run_of_user_messages_becomes_one_message_in_order():
    messages = [{"role": "user", "content": str(number)} for number in range(34_000)]
    request = parse_request(Api.CHAT, body_for(Api.CHAT, messages))
    (sent,) = json.loads(Passage(request, pool_speaking(Api.MESSAGES)).take_body())["messages"]
    assert [part["text"] for part in sent["content"]] == [one["content"] for one in messages]


def test_merging_messages_leaves_the_given_ones_as_they_were():
    turns = [Message("user", [Text("a")]), Message("user", [Text("b")])]
    assert late_system_text_as_user(turns) == [Message("user", [Text("a"), Text("b")])]
    assert turns[0].content == [Text("a")]


def test_a_namespace_whose_description_would_swell_the_request_is_refused():
    tools = [{"type": "function", "name": f"tool{number}"} for number in range(1000)]
    namespace = {"type": "namespace", "name": "n", "description": "long " * 10_000, "tools": tools}
    with pytest.raises(ApiError, match="namespace descriptions") as refusal:
        passage_for(Api.RESPONSES, Api.CHAT, tools=[namespace])
    assert refusal.value.code == "untranslatable"


def test_interleaved_calls_are_not_read_again_for_every_fragment(monkeypatch):
    read, is_object = [], builder.is_object
    monkeypatch.setattr(builder, "is_object", lambda text: read.append(text) or is_object(text))
    reply = builder.ReplyBuilder("issuer", set())
    calls = [reply.call(name, "write") for name in "ab"]
    fragments = ['{"code":"', *["{}"] * 2000, '"}']
    for fragment in fragments:
        for call in calls:
            reply.append(call, fragment)
    reply.stop(Stop.TOOLS)

    assert [block.arguments for block in reply.reply.blocks] == ["".join(fragments)] * 2
    assert len(read) < 50
