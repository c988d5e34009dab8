"""What a reply used, when the pool says so, says nothing, or says what cannot be true."""

import json

import pytest

from saar_router.protocols.usage import Usage
from saar_router.resources.pool import Api
from tests.support.replies import Answer, event
from tests.unit.protocols.passing import every_pair, passage_for

PROMPT = "word" * 5000
IMPLAUSIBLE = ["1" + "0" * 400, "1" + "0" * 308, "9" * 5000, "-1", "1e400", "0.5", '"many"', "[]"]


def stream_of(api, words):
    """The events before the first word, one for each word, and those after the last."""
    events = Answer("word", prompt=4321).events(api, "m")
    at = next(index for index, event in enumerate(events) if b'"word"' in event)
    return events[:at], [events[at]] * words, events[at + 1 :]


def relayed(client, spoken, chunks):
    passage = passage_for(client, spoken, PROMPT, stream=True)
    for chunk in chunks:
        passage.feed(chunk)
    return passage


@every_pair
def test_a_finished_reply_has_the_pools_counts(client, spoken):
    answer = Answer("word" * 50, prompt=100, cached=64, completion=10)
    whole = passage_for(client, spoken, PROMPT)
    whole.whole(json.dumps(answer.body(spoken, "m")).encode())
    for passage in (whole, relayed(client, spoken, answer.events(spoken, "m"))):
        assert passage.usage_is_whole
        assert passage.estimated_usage() == passage.usage == Usage(100, 10, 64)


@every_pair
@pytest.mark.parametrize(("words", "per_chunk"), [(3, 1), (600, 1), (600, 20)])
def test_a_stream_that_breaks_off_counts_its_prompt_and_its_words(client, spoken, words, per_chunk):
    opening, deltas, _ = stream_of(spoken, words)
    chunks = [b"".join(deltas[at : at + per_chunk]) for at in range(0, words, per_chunk)]
    passage = relayed(client, spoken, opening + chunks)
    usage = passage.estimated_usage()
    assert not passage.usage_is_whole
    assert usage.prompt_tokens == (4321 if spoken is Api.MESSAGES else pytest.approx(5000, abs=20))
    assert usage.completion_tokens == pytest.approx(words, rel=0.02)


@every_pair
def test_a_reply_that_never_began_counts_its_prompt(client, spoken):
    usage = relayed(client, spoken, []).estimated_usage()
    assert (usage.prompt_tokens, usage.completion_tokens) == (pytest.approx(5000, abs=20), 0)


@pytest.mark.parametrize("client", Api)
def test_a_stream_that_ends_without_usage_is_estimated(client):
    passage = relayed(client, Api.CHAT, Answer("word" * 70).events("chat", "m", usage=False))
    assert passage.reply.ended
    assert not passage.usage_is_whole
    assert passage.estimated_usage().completion_tokens == 70


@every_pair
@pytest.mark.parametrize("usage", [None, {}, {"input_tokens": 0, "prompt_tokens": 0}, "unknown"])
def test_a_body_without_usage_is_estimated(client, spoken, usage):
    passage = passage_for(client, spoken, PROMPT)
    passage.whole(json.dumps(Answer("word" * 70).body(spoken, "m") | {"usage": usage}).encode())
    assert not passage.usage_is_whole
    assert passage.estimated_usage() == Usage(pytest.approx(5000, abs=20), 70)


@every_pair
@pytest.mark.parametrize("stream", [False, True])
def test_an_implausible_count_gives_way_to_the_estimate_and_the_reply_arrives(
    client, spoken, stream
):
    answer = Answer("word" * 70, prompt=4321, completion=8765)
    for count in IMPLAUSIBLE:
        for true_count in (b": 4321", b": 8765"):
            passage = passage_for(client, spoken, PROMPT, stream=stream)
            given = b"".join(answer.events(spoken, "m"))
            given = given if stream else json.dumps(answer.body(spoken, "m")).encode()
            given = given.replace(true_count, f": {count}".encode())
            output = passage.feed(given) + passage.close() if stream else passage.whole(given)
            usage = passage.estimated_usage()
            assert answer.text.encode() in output
            assert passage.failure is None
            assert passage.reply.response_id
            assert not passage.usage_is_whole
            assert usage.prompt_tokens in (4321, pytest.approx(5000, abs=20))
            assert usage.completion_tokens in (8765, 70)


@every_pair
def test_an_implausible_cache_count_costs_no_other(client, spoken):
    body = json.dumps(Answer(prompt=4321, cached=0).body(spoken, "m"))
    passage = passage_for(client, spoken)
    passage.whole(body.replace('_tokens": 0', f'_tokens": {10**308}').encode())
    assert passage.usage == Usage(4321, 10, None)


THOUGHT = {"completion_tokens_details": {"reasoning_tokens": 300}}
SPELLINGS = {
    "reasoning beside the output": ((100, 20, 420), THOUGHT, Usage(100, 320)),
    "reasoning only in the total": ((100, 20, 420), {}, Usage(100, 320)),
    "reasoning within the output": ((100, 320, 420), THOUGHT, Usage(100, 320)),
    "reasoning without a total": ((100, 20, None), THOUGHT, Usage(100, 320)),
    "nothing but reasoning": ((100, None, 400), {}, Usage(100, 300)),
    "DeepSeek": (
        (1000, 10, 1010),
        {"prompt_cache_hit_tokens": 800, "prompt_cache_miss_tokens": 200},
        Usage(1000, 10, 800),
    ),
    "Moonshot": ((1000, 10, 1010), {"cached_tokens": 800}, Usage(1000, 10, 800)),
    "Mistral": ((1000, 10, 1010), {"num_cached_tokens": 800}, Usage(1000, 10, 800)),
    "a zero under the standard name": (
        (1000, 10, 1010),
        {"prompt_tokens_details": {"cached_tokens": 0}, "prompt_cache_hit_tokens": 800},
        Usage(1000, 10, 800),
    ),
    "Anthropic's names within the prompt": (
        (1000, 10, 1010),
        {"cache_read_input_tokens": 700, "cache_creation_input_tokens": 100},
        Usage(1000, 10, 700, 100),
    ),
    "Anthropic's names beside the prompt": (
        (900, 10, 1710),
        {"cache_read_input_tokens": 700, "cache_creation_input_tokens": 100},
        Usage(1700, 10, 700, 100),
    ),
    "more cached than the prompt": ((4, 10, 14), {"cached_tokens": 800}, Usage(804, 10, 800)),
    "as much reasoning as cache": (
        (1000, 20, 1320),
        THOUGHT | {"cached_tokens": 300},
        Usage(1000, 320, 300),
    ),
}


@pytest.mark.parametrize("client", Api)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_providers_way_of_counting_gives_the_billed_tokens(client, spelling):
    counts, more, expected = SPELLINGS[spelling]
    usage = dict(zip(("prompt_tokens", "completion_tokens", "total_tokens"), counts, strict=True))
    usage |= more
    whole = passage_for(client, Api.CHAT)
    whole.whole(json.dumps(Answer().body("chat", "m") | {"usage": usage}).encode())
    *chunks, done = Answer().events("chat", "m", usage=False)
    streamed = relayed(client, Api.CHAT, [*chunks, event({"choices": [], "usage": usage}), done])
    assert whole.estimated_usage() == streamed.estimated_usage() == expected


COUNTS = {"prompt_tokens": 100, "completion_tokens": 20, "cached_tokens": 64}
LAST_CHOICE = {"index": 0, "delta": {}, "finish_reason": "stop"}


@pytest.mark.parametrize("client", Api)
@pytest.mark.parametrize(
    "ending",
    [
        [{"choices": [LAST_CHOICE | {"usage": COUNTS}]}],
        [{"choices": [LAST_CHOICE], "x_groq": {"usage": COUNTS}}],
        [{"choices": [LAST_CHOICE]}, {"choices": [{"delta": {"content": ""}}], "usage": COUNTS}],
        [{"choices": [LAST_CHOICE], "usage": COUNTS}, {"usage": dict.fromkeys(COUNTS, 0)}],
        [{"usage": COUNTS | {"completion_tokens": 3}}, {"choices": [LAST_CHOICE], "usage": COUNTS}],
    ],
    ids=["Moonshot", "Groq", "OpenRouter", "zeros at the end", "a running count"],
)
def test_a_streams_counts_are_found_wherever_they_stand(client, ending):
    opening, words, _ = stream_of(Api.CHAT, 1)
    passage = relayed(client, Api.CHAT, [*opening, *words, *map(event, ending)])
    passage.close()
    assert passage.usage_is_whole
    assert passage.usage == Usage(100, 20, 64)


@pytest.mark.parametrize("client", Api)
@pytest.mark.parametrize(
    ("last_counts", "expected"),
    [
        ({"input_tokens": 0, "cache_read_input_tokens": 0}, Usage(100, 10, 64)),
        ({"input_tokens": 0, "cache_read_input_tokens": 100}, Usage(100, 10, 100)),
        (
            {
                "input_tokens": 36,
                "cache_read_input_tokens": 64,
                "iterations": [
                    {"type": "compaction", "input_tokens": 5000, "output_tokens": 700},
                    {"type": "message", "input_tokens": 36, "output_tokens": 10},
                ],
            },
            Usage(5100, 710, 64),
        ),
    ],
    ids=["filler", "all cached", "compaction"],
)
def test_the_last_counts_of_a_messages_stream(client, last_counts, expected):
    *events, _, stop = Answer(cached=64).events("messages", "m")
    usage = last_counts | {"output_tokens": 10}
    last = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    passage = relayed(client, Api.MESSAGES, [*events, event(last, "message_delta"), stop])
    assert passage.usage == expected
