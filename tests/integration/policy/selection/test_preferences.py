import json
import subprocess
from collections import Counter

import pytest

from tests.support.agent import Agent
from tests.support.backend import Raw
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import SAAR, route_of

HARD = "Refactor the scheduler to remove the deadlock, then prove that it is safe."
APIS = ["chat", "responses", "messages"]


def call_tool(seen):
    return Answer(calls=[f"call_{len(seen.raw)}"])


@pytest.mark.parametrize("api", APIS)
def test_hybrid_follows_the_task_and_not_the_length(site, api):
    agent = Agent(site.router, api, model="hybrid", session=False)
    texts = ["hi", HARD, "go on", "继续", "What is the capital of France?", "go on"]
    served = [route_of(agent.say(text))[0] for text in texts]
    assert served == ["weak", "strong", "strong", "strong", "weak", "weak"]


def test_a_follow_up_without_history_keeps_the_sessions_demand(site):
    agent = Agent(site.router, model="hybrid")
    agent.say(HARD)
    agent.history.clear()
    assert route_of(agent.say("go on"))[0] == "strong"


@pytest.mark.parametrize("api", APIS)
def test_stage_acts_at_the_next_free_turn(site, api):
    agent = Agent(site.router, api, model="stage")

    def loop(*outputs):
        site.models.will(*[call_tool] * len(outputs))
        replies = [agent.say("work"), *(agent.answer_tools(output=output) for output in outputs)]
        return {route_of(reply)[0] for reply in replies}

    assert loop("Error: a", "Error: b", "Error: c") == {"weak"}
    assert loop("saved", "built", "passed") == {"strong"}
    assert loop() == {"weak"}


@pytest.mark.parametrize(
    ("model", "weak", "strong"),
    [("stage-mid-loop", "weak", "strong"), ("stage-unrated", "plain-a", "plain-b")],
)
def test_stage_moves_up_in_mid_loop_and_never_down(site, model, weak, strong):
    site.models.default = call_tool
    agent = Agent(site.router, model=model)
    agent.say("work")
    outputs = ["Error: a", "Error: b", "saved", "built", "passed"]
    assert [route_of(agent.answer_tools(output=output)) for output in outputs] == [
        (weak, "tool_loop_lock"),
        (strong, "escalated_mid_loop"),
        *[(strong, "tool_loop_lock")] * 3,
    ]


def test_signed_reasoning_keeps_a_failing_loop_where_it_is(site):
    site.models.default = lambda seen: Answer(calls=[f"call_{len(seen.raw)}"], signature="sealed")
    agent = Agent(site.router, "messages", model="stage-mid-loop")
    agent.say("work")
    for _ in range(3):
        assert route_of(agent.answer_tools(output="Error: no")) == ("weak", "tool_loop_lock")


def test_plain_reasoning_that_was_translated_does_not_hold_a_failing_loop(new_backend, new_router):
    models = new_backend()
    call = {"id": "call_0", "function": {"name": "build", "arguments": "{}"}}
    message = {"role": "assistant", "reasoning_content": "Hm.", "tool_calls": [call]}
    reply = {"id": "1", "choices": [{"message": message, "finish_reason": "tool_calls"}]}
    models.default = lambda seen: Raw([json.dumps(reply).encode()])
    selector = {"type": "Stage", "escalateMidLoop": True}
    pools = [pool(name, models, apis=["chat"]) for name in ("weak", "strong")]
    router = new_router([*pools, decision("d", "weak", "strong", selector=selector)])
    agent = Agent(router, "messages", thinking={"type": "adaptive"})
    assert agent.say("work").json()["content"][0]["signature"]
    agent.answer_tools(output="Error: a")
    assert route_of(agent.answer_tools(output="Error: b")) == ("strong", "escalated_mid_loop")


def test_only_the_listed_pools_latch(site):
    agent = Agent(site.router, model="latching")
    served = [route_of(agent.say("work", demand))[0] for demand in (0.1, 0.9, 0.1)]
    assert served == ["weak", "strong", "strong"]


def test_the_first_message_stands_in_for_a_session_id(site):
    def newcomer():
        return Agent(site.router, model="hashed", session=False)

    agent = newcomer()
    agent.say("an opening", 0.9)
    assert route_of(agent.say("more", 0.1)) == ("strong", "sticky")
    assert route_of(newcomer().say("an opening", 0.1)) == ("strong", "sticky")
    other = newcomer().say("another opening", 0.1)
    assert route_of(other) == ("weak", "new_session")
    named = [site.router.trace(reply)["session_id"] for reply in (agent.say("go on"), other)]
    assert named[0] != named[1]
    assert all(name.startswith("opening-") for name in named)


def test_seeded_weights_give_the_same_shares_on_every_router(site, new_router):
    def served(router):
        agents = (Agent(router, model="random", session=f"random-{n}") for n in range(100))
        return [route_of(agent.say("hi"))[0] for agent in agents]

    first = served(site.router)
    assert first == served(new_router(site.manifests))
    counts = Counter(first)
    assert counts.keys() == {"weak", "strong"}
    assert 62 <= counts["weak"] <= 88


def test_a_decision_routes_by_meaning_and_by_its_calibration(new_backend, new_router, tmp_path):
    rows = [
        f"{topic} question {n},{int(topic == 'tea')},1"
        for n in range(20)
        for topic in ("tax", "tea")
    ]
    (tmp_path / "outcomes.csv").write_text("\n".join(["prompt,weak,strong", *rows]))
    subprocess.run([SAAR, "calibrate", "outcomes.csv", "-o", "m.json"], cwd=tmp_path, check=True)
    models = new_backend()
    router = new_router(
        [
            pool("weak", models, quality=0.6),
            pool("strong", models, quality=0.9),
            pool("billing", models),
            decision("rest", "weak", "strong", selector={"calibration": {"file": "../m.json"}}),
            decision(
                "refunds", "billing", priority=1, matches=[{"similarTo": ["I want my money back"]}]
            ),
        ]
    )
    texts = ["tax question 99", "tea question 99", "Please give me a refund"]
    served = [route_of(Agent(router).say(text))[0] for text in texts]
    assert served == ["strong", "weak", "billing"]
