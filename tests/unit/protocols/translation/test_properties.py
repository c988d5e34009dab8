import itertools
import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from saar_router.protocols.errors import ApiError
from saar_router.protocols.sse import EventSplitter
from saar_router.protocols.translation import Translation
from saar_router.resources.pool import Api
from tests.support.solver.replies import Call, Said, events, whole
from tests.support.translating import (
    CROSSINGS,
    HISTORY,
    answered,
    sent,
    streamed,
    translation,
)

quick = settings(
    max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)

TEXT = st.text('ab \n\r\t"\\{}:é漢😀\u2028\x00', min_size=1, max_size=12).map(lambda t: t + ".")
ARGUMENTS = st.dictionaries(TEXT, st.none() | st.integers() | TEXT | st.just({}), max_size=2)
CALLS = st.lists(st.tuples(st.sampled_from(["read", "write"]), ARGUMENTS, TEXT), max_size=3)
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@st.composite
def conversations(draw):
    """A chat history."""
    history, ids = [{"role": "system", "content": draw(TEXT)}], itertools.count()
    for _ in range(draw(st.integers(1, 3))):
        text = draw(TEXT)
        content = draw(st.sampled_from([text, [{"type": "text", "text": text}, IMAGE]]))
        history.append({"role": "user", "content": content})
        for step in draw(st.lists(CALLS.filter(bool), max_size=2)):
            calls, results = [], []
            for name, arguments, result in step:
                call_id = f"call_{next(ids)}"
                compact = json.dumps(arguments, separators=(",", ":"))
                function = {"name": name, "arguments": compact}
                calls.append({"id": call_id, "type": "function", "function": function})
                results.append({"role": "tool", "tool_call_id": call_id, "content": result})
            said = draw(st.none() | TEXT)
            history += [{"role": "assistant", "content": said, "tool_calls": calls}, *results]
        history.append({"role": "assistant", "content": draw(TEXT)})
    return history


REPLIES = st.builds(
    lambda text, thought, calls, cut_short: Said(
        text,
        tuple(Call(name, arguments, f"c{n}") for n, (name, arguments, _) in enumerate(calls)),
        thought,
        cut_short=cut_short,
    ),
    st.just("") | TEXT,
    st.just("") | TEXT,
    CALLS,
    st.booleans(),
)


def through(body, *apis):
    for client, pool in itertools.pairwise(apis):
        body = json.loads(
            Translation(json.dumps(body).encode(), Api(client), Api(pool), "m").request
        )
    return body


def without_chance(value):
    return re.sub(r'[0-9a-f]{24}|saar1\.[^"]+|"created(_at)?": \d+', "", json.dumps(value))


@quick
@given(conversations())
def test_a_conversation_survives_every_round_trip(history):
    for route in (
        ["messages"],
        ["responses"],
        ["messages", "responses"],
        ["responses", "messages"],
    ):
        assert through({"messages": history}, "chat", *route, "chat")["messages"] == history


@quick
@given(conversations(), st.sampled_from(CROSSINGS))
def test_each_turns_prompt_begins_with_the_bytes_of_the_one_before(history, crossing):
    client, pool = crossing
    history.insert(2, {"role": "system", "content": "A reminder."})
    ends = [index for index, message in enumerate(history) if message["role"] == "assistant"]
    earlier = ""
    for end in ends:
        route = ["chat", pool] if client == "chat" else ["chat", client, pool]
        prompt = json.dumps(through({"messages": history[:end]}, *route)[HISTORY[pool]])
        # Cache breakpoints move on with each turn, and are no part of the prompt.
        prompt = prompt.replace(', "cache_control": {"type": "ephemeral"}', "")
        assert prompt.startswith(earlier)
        earlier = prompt.removesuffix("]")


@quick
@given(REPLIES, st.sampled_from(CROSSINGS), st.lists(st.integers(1, 90), min_size=1), st.booleans())
def test_any_chunking_of_a_stream_gives_the_same_events(said, crossing, sizes, crlf):
    client, pool = crossing
    upstream = events(pool, said)
    rest = b"".join(upstream).replace(b"\n", b"\r\n" if crlf else b"\n")
    splitter, split = EventSplitter(), []
    sizes = itertools.cycle(sizes)
    while rest:
        size = next(sizes)
        split += splitter.feed(rest[:size])
        rest = rest[size:]
    expected = without_chance(streamed(client, pool, upstream))
    assert without_chance(streamed(client, pool, split)) == expected


@quick
@given(REPLIES, st.sampled_from(["chat", "messages"]), st.integers(1, 20))
def test_a_stream_ends_in_the_reply_that_an_unstreamed_call_gets(said, pool, size):
    responses = [
        streamed("responses", pool, events(pool, said, size=size))[-1]["response"],
        answered("responses", pool, whole(pool, said)),
    ]
    for response in responses:
        for item in response["output"]:
            item["arguments"] = json.loads(item.get("arguments", "null"))
    assert without_chance(responses[0]) == without_chance(responses[1])


def damaged(value):
    """Every copy of the value with one part missing or of another type."""
    yield from (None, "", 7, [], {})
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            yield from (value | {key: changed} for changed in damaged(inner))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from (
                [*value[:index], changed, *value[index + 1 :]] for changed in damaged(inner)
            )


def statuses(attempt, value):
    found = set()
    for changed in damaged(value):
        try:
            attempt(json.dumps(changed).encode())
        except ApiError as error:
            found.add(error.status)
    return found


@pytest.mark.parametrize(("client", "pool"), CROSSINGS)
def test_damaged_requests_and_replies_raise_nothing_but_api_errors(client, pool):
    said = Said("Hi", (Call("f", {"a": 1}, "a"),), "Hm.")
    history = [
        {"role": "user", "content": [IMAGE]},
        whole("chat", said)["choices"][0]["message"],
        {"role": "tool", "tool_call_id": "a", "content": "Done."},
    ]
    function = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}
    body = {"messages": history, "tools": [function], "tool_choice": function, "temperature": 1}
    if client != "chat":
        body = sent("chat", client, **body)
    assert statuses(lambda data: Translation(data, Api(client), Api(pool), "m"), body) == {400}
    assert statuses(lambda data: translation(client, pool).reply(data), whole(pool, said)) == {502}
