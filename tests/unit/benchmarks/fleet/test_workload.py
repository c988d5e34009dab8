import json
from itertools import islice, pairwise, takewhile

import pytest

from benchmarks.fleet.bodies import Conversation, ticket_of
from benchmarks.fleet.engine import Request
from benchmarks.fleet.measures import Call, summarise
from benchmarks.fleet.workload import Step, Workload

# It grows, goes back into its first prompt, and grows again.
TRACE = [
    Step(40_000, 0, 100, False, 5),
    Step(50_000, 39_936, 100, True, 5),
    Step(60_000, 49_984, 100, True, 5),
    Step(45_000, 30_016, 100, False, 5),
    Step(70_000, 44_992, 100, True, 5),
]


def sessions(count, **options):
    return list(islice(Workload([TRACE], 1, **options).sessions(0), 1, count + 1))


def common_start(a, b):
    return [x for x, _ in takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False))]


def shared_tokens(a, b):
    return sum(span.tokens for span in common_start(a.prompt, b.prompt))


def test_prompts_share_what_the_trace_says_and_sessions_only_the_system_prompt():
    first, second = sessions(2)
    assert [sum(s.tokens for s in t.prompt) for t in first.turns] == [
        s.prompt_tokens for s in TRACE
    ]
    shared = [shared_tokens(a, b) for a, b in pairwise(first.turns)]
    assert shared == [step.prefix_tokens for step in TRACE[1:]]
    assert shared_tokens(first.turns[0], second.turns[0]) == 12_288


def test_bodies_share_text_as_prompts_share_tokens_and_answer_the_last_call():
    conversation = Conversation()
    bodies = [conversation.next_body(step, ticket) for ticket, step in enumerate(TRACE)]
    assert list(map(ticket_of, bodies)) == [0, 1, 2, 3, 4]
    for step, (before, body) in zip(TRACE[1:], pairwise(bodies), strict=True):
        assert len(body) == pytest.approx(step.prompt_tokens / 4, rel=0.01)
        assert len(common_start(before, body)) == pytest.approx(step.prefix_tokens / 4, rel=0.01)
    *_, call, result = json.loads(bodies[-1])["messages"]
    assert call["tool_calls"][0]["id"] == result["tool_call_id"] == "call_3"


def test_some_calls_start_sub_agents_in_the_same_session():
    spawned = [(s, other) for s in sessions(200) for turn in s.turns for other in turn.sub_agents]
    assert spawned
    assert all(other.session == parent.session and other.name for parent, other in spawned)
    assert not any(t.sub_agents for s in sessions(200, sub_agents=False) for t in s.turns)


def test_a_starved_user_shows_in_the_longest_wait_and_the_least_served_tenth():
    turn = sessions(1)[0].turns[0]
    request = Request(turn.prompt, 1, cached_tokens=10_000, finished_at=129.5)
    calls = [Call(0, turn, 110, 120, 130, request), Call(1, turn, 50)]
    figures = summarise(calls, users=2, start=100, end=200)
    assert (figures["longest_wait"], figures["least_served_tenth"]) == (150, 0)
    assert (figures["turns_per_second"], figures["hit_share"]) == (0.01, 0.25)
    assert (figures["mean_latency"], figures["mean_lag"]) == (20, 0.5)
