"""Real Claude Code and Codex on examples/coding-agents.yaml. `make test-clients` runs this.

The router sees only what a person would type. The pools learn their tool calls on the side.
"""

import json
import subprocess
from contextlib import ExitStack
from itertools import pairwise

import pytest

from tests.clients import programs
from tests.clients.programs import ClaudeCode, Codex
from tests.support.examples import coding_agents
from tests.support.router import SAAR, eventually
from tests.support.solver import model
from tests.support.solver.replies import Said
from tests.support.solver.server import Failure, solving

GREETING = "hi"
HARD = (
    "Our workers deadlock under load about once a day and we cannot reproduce it. "
    "Find the root cause and redesign the locking so that it cannot happen."
)
CHORE = "Fix the typo in the README title."
SCREENSHOT = "The settings dialog overflows on narrow screens, as shown here. Make it responsive."
ANOTHER_HARD = "Now port the scheduler to Rust, keeping its ordering guarantees under concurrency."
COMPLAINT = "That is still wrong."


class Desk:
    """A client, and the example with scripted pools that speak what the real ones do."""

    def __init__(self, stack, new_router, folder, kind):
        native = "messages" if kind is ClaudeCode else "responses"
        apis = {"small": native, "medium": native, "frontier": "messages"}
        self.pools = {
            name: stack.enter_context(solving(name, api, respond=self.respond))
            for name, api in apis.items()
        }
        backends = {name: {"endpoints": [p.url], "apis": [p.api]} for name, p in self.pools.items()}
        self.router = new_router(coding_agents(backends))
        self.client = kind(self.router.url, folder)
        self.work, self.errand, self.seen = None, None, 0

    def respond(self, conversation):
        if self.work is None or any(text == self.errand for text in conversation.texts):
            return Said("Done.")
        conversation.texts.append(f"Work out: {self.work}")
        return model.respond(conversation)

    def reading(self, count):
        """A tool loop through as many new files, each of which names the next."""
        names = [f"{self.seen}-{number}" for number in range(count + 1)]
        work = repr(names[0])
        for name, following in pairwise(names):
            (self.client.project / name).write_text(f'ANSWER("{following}")\n')
            work = self.client.read(work)
        return work

    def explain(self, *flags):
        [latest] = self.router.http.get("/v1/router_replay", params={"limit": 1}).json()["data"]
        command = [SAAR, "explain", latest["session_id"], "--url", self.router.url, *flags]
        return subprocess.check_output(command, text=True)

    def say(self, prompt, *flags, work=None, **options):
        """The turns that `saar explain` has gained."""
        self.work = work
        self.client.run(prompt, *flags, resume=bool(self.seen), **options)
        assert [refusal for pool in self.pools.values() for refusal in pool.refusals] == []
        turns = json.loads(self.explain("--json"))["turns"]
        new, self.seen = turns[self.seen :], len(turns)
        assert not any(turn["demand_stated"] or turn["error"] for turn in new)
        return [turn for turn in new if not turn["side_request"]]

    def would_serve(self, model):
        body = {"model": model, "messages": [{"role": "user", "content": GREETING}]}
        return self.router.http.post("/v1/decision", json=body).json()["pool"]


@pytest.fixture
def desk(kind, new_router, tmp_path):
    with ExitStack() as stack:
        yield Desk(stack, new_router, tmp_path, kind)


def pools(turns):
    return [turn["pool"] for turn in turns]


def limited(_):
    raise Failure(429, "Too many requests.")


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_each_step_of_a_session_gets_the_pool_that_a_person_would_pick(desk):
    image = desk.client.project / "dialog.png"
    image.write_bytes(programs.PNG)
    frontier = desk.pools["frontier"]

    steps = {
        "greeting": desk.say(GREETING),
        "hard task": desk.say(HARD, work=desk.reading(2)),
        "go ahead": desk.say("go ahead", work=desk.reading(1)),
        "chore": desk.say(CHORE, work=desk.reading(1)),
        "screenshot": desk.say(SCREENSHOT, image=image),
    }
    frontier.respond = limited
    steps["429"] = desk.say(ANOTHER_HARD, work=desk.reading(1))
    frontier.respond = desk.respond
    eventually(lambda: desk.would_serve("opus") == "frontier")
    steps["return"] = desk.say(COMPLAINT)
    told = desk.explain()
    print(told)

    assert {step: pools(turns) for step, turns in steps.items()} == {
        "greeting": ["small"],
        "hard task": ["frontier"] * 3,
        "go ahead": ["frontier"] * 2,
        "chore": ["small"] * 2,
        "screenshot": ["frontier"],
        "429": ["small"] * 2,  # The conversation still holds the image, which medium cannot see.
        "return": ["frontier"],
    }
    assert "base64" in json.dumps(frontier.requests[-1]["messages"])
    assert [attempt["status"] for attempt in steps["429"][0]["failed_attempts"]] == [429]
    assert steps["return"][0]["reason"] == "fallback_return"
    assert "2 of 12 turns (17%) got less" in " ".join(told.split())


@pytest.mark.parametrize(
    ("kind", "flags", "prompt", "decision", "pool"),
    [
        (ClaudeCode, "--model opus", GREETING, "opus", "frontier"),
        (ClaudeCode, "--model sonnet", GREETING, "sonnet", "medium"),
        (ClaudeCode, "--model haiku", HARD, "haiku", "small"),
        (ClaudeCode, "--effort max", GREETING, "high-effort", "frontier"),
        (ClaudeCode, "--effort low", HARD, "low-effort", "small"),
        (Codex, "-c model_reasoning_effort=high", GREETING, "high-effort", "frontier"),
        (Codex, "-c model_reasoning_effort=low", HARD, "low-effort", "small"),
        (Codex, "-m gpt-6.3-astra", HARD, "by-demand", "frontier"),
        (Codex, "-m gpt-5.5", GREETING, "by-demand", "small"),
    ],
    ids=lambda value: {GREETING: "easy", HARD: "hard"}.get(value),
)
def test_a_name_or_effort_counts_only_where_the_user_chose_it(desk, flags, prompt, decision, pool):
    [turn] = desk.say(prompt, *flags.split())

    assert (turn["decision"], turn["pool"]) == (decision, pool)


@pytest.mark.parametrize("kind", [ClaudeCode])
@pytest.mark.parametrize(("name", "pool"), [("opus", "frontier"), ("sonnet", "medium")])
def test_a_subagent_gets_the_tier_that_it_names_and_leaves_its_parent(desk, name, pool):
    desk.errand = "List the files."
    delegation = f"{desk.client.delegate(desk.errand)[:-1]}, model={name!r})"

    assert pools(desk.say(GREETING, work=delegation)) == ["small", pool, "small"]
