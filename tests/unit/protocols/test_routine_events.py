"""Routine events pass undecoded. That must never change what the router learns from a reply."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saar_router.policy.state import Pool
from saar_router.protocols.passage import Passage
from saar_router.protocols.replies import REPLIES
from saar_router.protocols.requests import parse_request
from saar_router.resources.pool import Api, ModelPool
from tests.support.manifests import pool
from tests.support.replies import Answer, event
from tests.unit.protocols.passing import LINE_ENDS, with_line_ends

POOL = Pool("p", ModelPool.model_validate(pool("p", "http://127.0.0.1:1/v1")).spec)
BODY = json.dumps(
    {"model": "p", "stream": True, "input": "hi", "messages": [{"role": "user", "content": "hi"}]}
).encode()
TEXTS = ["ok", "[DONE]", "usage", '"type":"text_delta"', '"error": null', "a\n\ndata: {}\n\n"]
ERROR = event({"type": "error", "error": {"message": "no"}}, "error")


def outcome(api, chunks, *, decode_all):
    passage = Passage(parse_request(api, BODY), POOL)
    if decode_all:
        passage.reply.is_routine = lambda chunk: False
    sent = b"".join(passage.feed(chunk) for chunk in chunks if not passage.reply.ended)
    reply = passage.reply
    return sent, reply.unrecorded, reply.usage, reply.ended, reply.may_end, reply.error


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    api=st.sampled_from(Api),
    text=st.sampled_from(TEXTS),
    calls=st.sampled_from([[], ["a", "b"]]),
    ends=st.just([b"\n"]) | LINE_ENDS,
    breaks_at=st.integers(2, 30),
    data=st.data(),
)
def test_skipping_routine_events_changes_nothing(api, text, calls, ends, breaks_at, data):
    events = Answer(text, calls, signature="sealed").events(api, "m")
    events.insert(breaks_at, ERROR)
    events = [with_line_ends(one, ends) for one in events]
    stream = b"".join(events)
    borders = [len(b"".join(events[:count])) for count in range(len(events))]
    cuts = data.draw(st.sets(st.sampled_from(borders) | st.integers(0, len(stream)), min_size=6))
    cuts = sorted({0, *cuts, len(stream)})
    chunks = [stream[start:end] for start, end in itertools.pairwise(cuts)]

    assert outcome(api, chunks, decode_all=False) == outcome(api, chunks, decode_all=True)


@pytest.mark.parametrize("api", Api)
def test_a_text_delta_is_routine(api):
    first, *events = Answer("some words").events(api, "m")
    delta = next(one for one in events if b"some words" in one)
    reply = REPLIES[api]()
    reply.read_event(first.partition(b"data: ")[2])

    assert reply.is_routine(delta)
    assert reply.is_routine(delta * 3)
    assert not reply.is_routine(delta[:-1])
    assert not reply.is_routine(delta + events[-1])
