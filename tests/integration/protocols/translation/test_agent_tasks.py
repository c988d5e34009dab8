"""The Agents SDK on one decision that mixes a chat, a Messages and a Responses pool."""

import itertools

import agents
import openai
import pytest
from pydantic import BaseModel

from tests.integration.protocols.translation.warehouse import TASKS, TOOLS

agents.set_tracing_disabled(True)
MODELS = {"responses": agents.OpenAIResponsesModel, "chat": agents.OpenAIChatCompletionsModel}


class Result(BaseModel):
    value: int | str | list[int | str]


class Desk:
    """An agent with a clerk to ask and a department to hand over to."""

    def __init__(self, root, api, session):
        self.turns = []
        self.client = openai.AsyncOpenAI(
            base_url=f"{root}/v1",
            api_key="unused",
            max_retries=0,
            default_headers={"x-session-id": session} if session else {},
            http_client=openai.DefaultAsyncHttpxClient(event_hooks={"response": [self._note]}),
        )
        model = MODELS[api]("auto", self.client)
        # The clerk's requests name it as a sub-agent.
        own_memory = agents.ModelSettings(extra_headers={"x-switchyard-agent-id": "clerk"})
        clerk = agents.Agent("clerk", model=model, tools=TOOLS, model_settings=own_memory)
        accounts = agents.Agent("accounts", model=model, tools=TOOLS, output_type=Result)
        self.agent = accounts.clone(
            name="desk",
            instructions="Answer with the tools.",
            tools=[*TOOLS, clerk.as_tool("clerk", "Asks the clerk.")],
            handoffs=[accounts],
        )

    async def _note(self, response):
        self.turns.append((response.request.headers.get("x-switchyard-agent-id"), response))

    async def run(self, history, stream):
        if not stream:
            return await agents.Runner.run(self.agent, history)
        result = agents.Runner.run_streamed(self.agent, history)
        async for _ in result.stream_events():
            pass
        return result

    def routes(self):
        headers = [response.headers for agent, response in self.turns if agent is None]
        return [(h["x-vsr-selected-model"], h["x-saar-reason"]) for h in headers]


def question(task):
    return {"role": "user", "content": f"Work out: {task.expression}"}


@pytest.mark.parametrize(
    ("api", "stream", "keyed"),
    [("responses", True, True), ("responses", False, False), ("chat", True, False)],
    ids=["responses streamed", "responses without a session id", "chat without a session id"],
)
@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
async def test_a_task_completes_on_one_pool_with_a_replay_id_on_every_turn(
    mixed_router, task, api, stream, keyed
):
    desk = Desk(mixed_router.url, api, task.name if keyed else None)
    async with desk.client:
        result = await desk.run([question(task)], stream)

    assert result.final_output.value == task.answer
    assert len(desk.turns) == task.turns
    for _, response in desk.turns:
        assert mixed_router.trace(response)["pool"] == response.headers["x-vsr-selected-model"]
    (pool, _), *loop = desk.routes()
    assert set(loop) == {(pool, "tool_loop_lock")}


async def test_one_conversation_moves_among_all_three_apis(mixed_router):
    """Each pool refuses reasoning that it did not sign."""
    desk, history, switches = Desk(mixed_router.url, "responses", "moving"), [], set()
    async with desk.client:
        for number in range(100):
            task = f"Work out: multiply(a={number}, b=3)"
            result = await desk.run([*history, {"role": "user", "content": task}], stream=False)
            assert result.final_output.value == 3 * number
            history = result.to_input_list()
            switches = {(a, b) for (a, _), (b, _) in itertools.pairwise(desk.routes()) if a != b}
            if len(switches) == 6:
                break
    assert len(switches) == 6
