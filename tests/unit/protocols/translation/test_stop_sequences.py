"""Stop sequences that a pool cannot be sent."""

import random

import pytest

from saar_router.protocols.translation._stop_sequences import TextCutter
from saar_router.resources._providers import PROFILES, Provider
from tests.support.solver.replies import Call, Said, events, whole
from tests.support.translating import answered, sent, streamed, translation

STOP = {"stop_sequences": ["</verdict>"]}
VERDICT = Said("yes</verdict> and more", calls=(Call("f", {}),))


def text_of(stream):
    return "".join(event.get("delta", {}).get("text", "") for event in stream)


def test_a_responses_pools_text_ends_before_the_sequence():
    assert not [name for name in sent("messages", "responses", **STOP) if "stop" in name]
    message = answered("messages", "responses", whole("responses", VERDICT), **STOP)
    assert message["content"] == [{"type": "text", "text": "yes"}]
    assert (message["stop_reason"], message["stop_sequence"]) == ("stop_sequence", "</verdict>")
    stream = streamed("messages", "responses", events("responses", VERDICT, size=8), **STOP)
    assert text_of(stream) == "yes"
    assert stream[-2]["delta"] == {"stop_reason": "stop_sequence", "stop_sequence": "</verdict>"}
    assert stream[-2]["usage"] == message["usage"]


def test_a_chat_client_gets_the_reason_stop_even_if_the_pool_ran_into_its_limit_later():
    upstream = whole("responses", Said("yes. No", cut_short=True))
    [choice] = answered("chat", "responses", upstream, stop=".")["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("yes", "stop")


def test_text_that_only_begins_like_a_sequence_is_delivered_before_the_call():
    said = Said("yes</ver", calls=(Call("f", {}),))
    message = answered("messages", "responses", whole("responses", said), **STOP)
    assert [block.get("text") for block in message["content"]] == ["yes</ver", None]
    assert message["stop_reason"] == "tool_use"


def test_a_pool_that_writes_on_for_long_is_not_waited_for():
    translating = translation("messages", "responses", stream=True, **STOP)
    upstream = events("responses", Said("yes</verdict>" + "more " * 2000), size=100)
    last = next(
        n for n, e in enumerate(upstream) if b"message_stop" in b"".join(translating.feed(e))
    )
    assert last < 30


@pytest.mark.parametrize(
    ("pool", "options", "passed_on"),
    [
        ("chat", {}, ["a1", "a2", "a3", "a4"]),
        ("chat", {"served": "gpt-6-luna"}, None),
        ("chat", {"settings": {"omit_fields": ["stop"]}}, None),
        ("chat", {"settings": {"profile": PROFILES[Provider.XAI]}}, None),
        ("messages", {}, ["a1", "a2", "a3", "a4"]),
    ],
)
def test_the_router_applies_the_sequences_that_the_pool_does_not_take(pool, options, passed_on):
    client, name = ("messages", "stop_sequences") if pool == "chat" else ("chat", "stop")
    options |= {name: ["", "a1", "a2", "a3", "a4", "\n\n"]}
    body = sent(client, pool, **options)
    assert body.get("stop", body.get("stop_sequences")) == passed_on
    reply = answered(client, pool, whole(pool, Said("one\n\ntwo")), **options)
    assert "one" in str(reply)
    assert "two" not in str(reply)


def test_any_fragments_give_the_text_that_one_fragment_gives():
    draw = random.Random(17)

    def word(most):
        return "".join(draw.choices("ab<", k=draw.randint(1, most)))

    for _ in range(500):
        sequences, fragments = [word(4) + "a", word(5) + "b"], [word(3) for _ in range(6)]
        text, cutter, passed = "".join(fragments), TextCutter(sequences), ""
        for fragment in fragments:
            passed += "" if cutter.found else cutter.cut(fragment)
        passed += cutter.release()
        ends = [n for n in range(len(text) + 1) if text[:n].endswith(tuple(sequences))]
        assert passed + (cutter.found or "") == (text[: ends[0]] if ends else text)
