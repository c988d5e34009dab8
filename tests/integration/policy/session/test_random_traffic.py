"""Seeded turns, reloads and failures through a real router, judged by what the pools receive."""

from random import Random

from tests.support.agent import Agent
from tests.support.backend import failure
from tests.support.manifests import decision, pool
from tests.support.replies import Answer

POLICIES = ["SessionAware", "Lookahead", "UserTurn", "Sticky", "PerRequest"]


def test_no_sequence_of_turns_reloads_and_failures_moves_a_tool_loop(new_backend, new_router):
    draws = Random(1)
    backends = {name: new_backend() for name in "abc"}

    def manifests():
        return [
            *(pool(name, backend, quality=draws.random()) for name, backend in backends.items()),
            decision("d", *draws.sample("abc", 2), session={"policy": draws.choice(POLICIES)}),
        ]

    def reply(seen):
        if draws.random() < 0.1:
            return failure(draws.choice([429, 500, 503]))
        # Few ids, as some real models issue them.
        return Answer(calls=[f"call_{draws.randrange(3)}"] * (draws.random() < 0.7))

    for backend in backends.values():
        backend.default = reply
    router = new_router(manifests())
    agents = [
        Agent(router, api, session=session, stream=stream)
        for api in ("chat", "responses", "messages")
        for session in (True, False)
        for stream in (True, False)
    ]
    callers, held = {}, 0
    for number in range(600):
        if number % 100 == 99:
            router.reload(manifests())
        agent = draws.choice(agents)
        in_loop, demand = bool(agent.open_calls), draws.random()
        response = agent.answer_tools(demand) if in_loop else agent.say(f"task {number}", demand)
        reached = {name for name, backend in backends.items() if backend.seen}
        for backend in backends.values():
            backend.seen.clear()
        if in_loop:
            assert reached <= {callers[agent]}, f"step {number}"
            held += response.is_success
        if response.is_success:
            callers[agent] = response.headers["x-vsr-selected-model"]
    assert held > 150
