"""Parallel branches of one session, on pools that number their calls afresh in each reply."""

import threading

import pytest

from tests.support.agent import Agent
from tests.support.backend import Raw
from tests.support.replies import Answer
from tests.support.router import route_of


def fork(pair, api, call_id, words, *, stream=False):
    for backend in (pair.small, pair.large):
        backend.default = lambda seen: Answer(calls=[call_id])
    first = Agent(pair.router, api, model="eager", stream=stream)
    second = first.branch()
    first.say(words[0], 0)
    second.say(words[1], 1)
    return first, second


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("call_id", ["call_0", "functions.read_file:0"])
def test_each_branch_stays_with_its_own_pool(pair, api, stream, call_id):
    first, second = fork(pair, api, call_id, ["read a", "read b"], stream=stream)
    for _ in range(3):
        assert route_of(first.answer_tools(1)) == ("small", "tool_loop_lock")
        assert route_of(second.answer_tools(0)) == ("large", "tool_loop_lock")


@pytest.mark.parametrize("stream", [False, True])
def test_branches_that_cannot_be_told_apart_are_marked(pair, stream):
    branches = fork(pair, "chat", "call_0", ["read it", "read it"], stream=stream)
    assert [route_of(branch.answer_tools())[1] for branch in branches] == ["owner_assumed"] * 2


@pytest.mark.parametrize(
    ("earlier", "reason"), [("call_9", "tool_loop_lock"), ("call_0", "owner_assumed")]
)
def test_a_trimmed_history_is_sure_unless_another_pool_used_the_id(pair, earlier, reason):
    agent = Agent(pair.router, model="eager")
    pair.small.will(Answer(calls=[earlier]))
    agent.say("an opening that will be trimmed", 0)
    agent.answer_tools()
    pair.large.will(Answer(calls=["call_0"]))
    agent.say("look it up", 1)
    del agent.history[:4]
    assert route_of(agent.answer_tools(0)) == ("large", reason)


def test_a_branch_whose_stream_still_runs_is_a_rival(pair):
    gate, events = threading.Event(), Answer(calls=["call_0"]).events("chat", "m")
    pair.small.will(Raw([*events[:-1], gate, events[-1]]))
    pair.large.will(Answer(calls=["call_0"]))
    first = Agent(pair.router, model="eager", stream=True)
    second = first.branch()
    running = pair.router.http.send(
        first.request([{"role": "user", "content": "go"}], 0), stream=True
    )
    lines = running.iter_lines()
    next(line for line in lines if "call_0" in line)
    second.say("go", 1)
    assert route_of(second.answer_tools()) == ("large", "owner_assumed")
    gate.set()
    list(lines)


def test_a_call_that_trimming_slid_into_an_older_ones_place_is_marked(pair):
    agent = Agent(pair.router, model="eager")
    agent.say("the task", 0)
    pair.small.will(Answer(calls=["call_0"]))
    agent.say("continue", 0)
    agent.answer_tools()
    pair.large.will(Answer(calls=["call_0"]))
    agent.say("continue", 1)
    del agent.history[2:6]
    assert route_of(agent.answer_tools(0)) == ("large", "owner_assumed")
