"""Each value of a request or reply in turn becomes one that is hard to read. None causes a 500."""

import json
from itertools import pairwise

import pytest

from saar_router.protocols.errors import ApiError
from saar_router.protocols.facts import read_turn
from saar_router.protocols.identity import identify
from saar_router.protocols.passage import Passage
from saar_router.protocols.pool_errors import PoolError
from saar_router.protocols.requests import parse_request
from saar_router.protocols.translation.seal import Seal
from saar_router.resources.pool import Api
from tests.support.replies import Answer
from tests.unit.protocols.passing import body_for, passage_for, pool_speaking

URL = "data:image/png;base64,AAAA"
SEAL = Seal("chat other", "reasoning").pack()
FUNCTION = {"name": "lookup", "arguments": "{}"}
SCHEMA = {"type": "object"}
REQUESTS = {
    Api.CHAT: {
        "messages": [
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": URL}}]},
            {
                "role": "assistant",
                "reasoning_details": [{"text": "hm", "signature": SEAL}],
                "tool_calls": [{"id": "a", "type": "function", "function": FUNCTION}],
            },
            {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "4"}]},
        ],
        "tools": [{"type": "function", "function": {"name": "lookup", "parameters": SCHEMA}}],
        "reasoning_effort": "low",
        "stream": True,
        "stream_options": {"other": 1},
        "chat_template_kwargs": {"other": 1},
        "max_tokens": 90_000,
    },
    Api.RESPONSES: {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_image", "image_url": URL}]},
            {"type": "reasoning", "summary": [{"text": "hm"}], "encrypted_content": SEAL},
            {"type": "function_call", "id": "f", "call_id": "a", **FUNCTION},
            {
                "type": "function_call_output",
                "call_id": "a",
                "output": [{"type": "text", "text": "4"}],
            },
        ],
        "tools": [{"type": "function", "name": "lookup", "parameters": SCHEMA}],
        "reasoning": {"effort": "low"},
        "max_output_tokens": 90_000,
    },
    Api.MESSAGES: {
        "system": "Be brief.",
        "messages": [
            {
                "role": "user",
                "content": [{"type": "document", "source": {"type": "text", "data": "a"}}],
            },
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "hm", "signature": SEAL},
                    {"type": "tool_use", "id": "a", "name": "lookup", "input": {"q": 1}},
                ],
            },
            {
                "role": "user",
                "content": [
                    {
                        "type": "tool_result",
                        "tool_use_id": "a",
                        "content": [{"type": "image", "source": {"type": "url", "url": URL}}],
                    }
                ],
            },
        ],
        "thinking": {"type": "enabled", "budget_tokens": 80_000, "other": 1},
        "output_config": {"effort": "low"},
        "max_tokens": 90_000,
    },
}
HEADERS = {"x-claude-code-session-id": "s"}
FRAMES_LEFT = 60
each_reader_and_writer = pytest.mark.parametrize(
    ("client", "spoken"), [*zip(Api, Api, strict=True), *pairwise([*Api, Api.CHAT])]
)


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


ODD_VALUES = [
    *(b'"\xff"', b'{"\xff":1}', b'[{"type":"\xff"}]', rb'"\ud800"', rb'"{\"a\":\"\\ud800\"}"'),
    *(b"1" + b"0" * 400, b"9" * 5000, b"-1", b"1e400", b"null", b"[[]]", nested(20_000)),
    json.dumps(nested(20_000).decode()).encode(),
]
# What one decoder can just read may be too deep for the next, which has fewer frames left.
JUST_TOO_DEEP = [nested(depth) for depth in range(FRAMES_LEFT - 16, FRAMES_LEFT - 4, 2)]


def with_a_gap(value):
    yield "GAP"
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from (value | {name: changed} for changed in with_a_gap(inner))
        yield value | {"other": "GAP"}
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in with_a_gap(inner))


def frames_left():
    try:
        return frames_left() + 1
    except RecursionError:
        return 0


def beneath(frames, work):
    return beneath(frames - 1, work) if frames else work()


def statuses(document, handle, deep_values=JUST_TOO_DEEP):
    """How `handle` ends for each odd value in each place."""

    def status(body):
        try:
            handle(body)
        except ApiError as error:
            for api in Api:
                assert error.body(api)
            return error.status
        return 200

    bodies = [json.dumps(variant).encode() for variant in with_a_gap(document)]
    found = {status(body.replace(b'"GAP"', odd)) for body in bodies for odd in ODD_VALUES}
    deep_bodies = [body.replace(b'"GAP"', deep) for body in bodies for deep in deep_values]
    return found | beneath(frames_left() - FRAMES_LEFT, lambda: set(map(status, deep_bodies)))


@each_reader_and_writer
def test_a_request_passes_or_gets_a_400(client, spoken):
    pool = pool_speaking(spoken, supports={"images": False}, contextLength=32_000)

    def route(body):
        request = parse_request(client, body)
        turn = read_turn(request, identify(HEADERS), HEADERS, "")
        assert 0 <= float(turn.max_output_tokens) <= 1e8
        turn.reasoning_effort()
        Passage(request, pool, foreign_until=request.last_reasoning or "")
        turn.activity()

    assert statuses({"model": "auto", **REQUESTS[client]}, route) == {200, 400}


@each_reader_and_writer
def test_a_reply_passes_or_gives_a_502(client, spoken):
    request = parse_request(client, body_for(client, [{"role": "user", "content": "hi"}]))
    pool = pool_speaking(spoken)

    def relay(body):
        passage = Passage(request, pool, echo_model=True)
        try:
            passage.whole(body)
        finally:
            passage.estimated_usage()

    reply = Answer(calls=["a"], signature="signed").body(spoken, "m")
    assert statuses(reply | {"error": None}, relay) == {200, 502}


@each_reader_and_writer
def test_an_event_passes_or_gives_a_502(client, spoken):
    events = Answer(calls=["a"]).events(spoken, "m")
    request = parse_request(client, body_for(client, [{"role": "user", "content": "hi"}]))
    pool, found = pool_speaking(spoken), set()
    for at, event in enumerate(events[: -1 if spoken is Api.CHAT else None]):
        head, _, data = event.partition(b"data: ")

        def relay(body, at=at, head=head):
            passage = Passage(request, pool)
            passage.feed(
                b"".join([*events[:at], head, b"data: ", body, b"\n\n", *events[at + 1 :]])
            )
            passage.close()
            passage.estimated_usage()
            if passage.failure:
                raise passage.failure

        found |= statuses(json.loads(data) | {"error": None}, relay, deep_values=[])
    assert found == {200, 502}


@pytest.mark.parametrize("api", Api)
def test_a_pools_error_can_always_be_shown(api):
    def refuse(body):
        raise PoolError(api, body)

    error = {"error": {"message": "no", "type": "a", "code": "b", "param": "c"}}
    assert statuses(error, refuse) == statuses({"response": error}, refuse) == {502}


@pytest.mark.parametrize("api", Api)
def test_a_byte_that_is_no_utf_8_in_a_parts_type_gets_a_400(api):
    body = body_for(
        api,
        [
            {"role": "user", "content": [{"type": "GAP"}]},
            {"role": "assistant", "content": "a"},
            {"role": "user", "content": "b"},
        ],
    )
    with pytest.raises(ApiError, match="not valid JSON") as refusal:
        parse_request(api, body.replace(b"GAP", b"\xff"))
    assert refusal.value.status == 400


def test_arguments_too_deep_to_read_reach_a_messages_client_as_text():
    reply = Answer(calls=["a"]).body("chat", "m")
    arguments = nested(20_000).decode()
    reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = arguments
    message = json.loads(passage_for(Api.MESSAGES, Api.CHAT).whole(json.dumps(reply).encode()))
    assert message["content"][-1]["input"] == {"invalid_arguments": arguments}
