"""Real agent clients against a local router and scripted pools. `make test-clients` runs this."""

import dataclasses
import itertools
import json
from contextlib import ExitStack

import pytest

from tests.clients import programs
from tests.clients.programs import ClaudeCode, ClaudeCodeWithoutHints, Codex, Opencode
from tests.support.pasting import pasted
from tests.support.router import eventually
from tests.support.solver import model
from tests.support.solver.pools import pools_of, restless
from tests.support.solver.server import Failure, solving
from tests.support.translating import APIS, HISTORY

FILES = {"a": "b", "b": "c", "c": "d", "d": "48", "x": "y", "y": "21"}
CLIENTS = [ClaudeCode, Codex, Opencode]


def scenes(kinds, apis):
    pairings = list(itertools.product(kinds, apis))
    ids = [f"{kind.__name__} on {api}" for kind, api in pairings]
    return pytest.mark.parametrize("scene", pairings, ids=ids, indirect=True)


class Scene:
    """A client, two pools between which every free turn is drawn, and one for sub-agents."""

    def __init__(self, stack, new_router, folder, kind, api):
        self.api = api
        names = ("left", "right", "helper")
        self.solvers = [stack.enter_context(solving(name, api)) for name in names]
        *main, helper = self.solvers
        for_subagents = restless("subagents", [helper], priority=1, matches=[{"subagent": True}])
        pools = pools_of(self.solvers, contextLength=programs.CONTEXT_TOKENS)
        keys = folder / "keys"
        keys.write_text(f"developer:{programs.KEY}:admin\n")
        manifests = [*pools, restless("main", main), for_subagents]
        self.router = new_router(manifests, "--api-keys-file", keys, "--retries", 0)
        self.router.http.headers["x-api-key"] = programs.KEY
        self.client = kind(self.router.url, folder)
        for name, value in FILES.items():
            (self.client.project / name).write_text(f'ANSWER("{value}")\n')

    def follow(self, name, steps):
        """An expression that reads one file after another, each naming the next."""
        return self.client.read(self.follow(name, steps - 1)) if steps else repr(name)

    def once(self, command, change):
        """Applies `change` to the first reply that runs `command`."""
        is_first = itertools.chain([True], itertools.repeat(False))

        def changed(said, subject):
            runs_it = any(command in call.arguments.values() for call in said.calls)
            return change(subject) if runs_it and next(is_first) else subject

        return changed

    def respond_once(self, command, change):
        changed = self.once(command, change)
        for solver in self.solvers:
            solver.respond = lambda seen: changed(said := model.respond(seen), said)

    def turns(self):
        """Every request's trace, oldest first."""

        def traces():
            found = self.router.http.get("/v1/router_replay", params={"limit": 100}).json()["data"]
            return len(found) >= sum(len(solver.requests) for solver in self.solvers) and found

        assert [refusal for solver in self.solvers for refusal in solver.refusals] == []
        return sorted(eventually(traces), key=lambda trace: trace["id"])

    def main_turns(self):
        return [turn for turn in self.turns() if not turn["side_request"]]

    def requests_with_tools(self):
        return [body for solver in self.solvers for body in solver.requests if body.get("tools")]


@pytest.fixture
def scene(request, new_router, tmp_path):
    with ExitStack() as stack:
        yield Scene(stack, new_router, tmp_path, *request.param)


def assert_one_loop(turns, reason="new_session"):
    first, *loop = turns
    assert first["reason"] == reason
    assert {(turn["pool"], turn["reason"]) for turn in loop} == {(first["pool"], "tool_loop_lock")}
    assert [turn["turn"] for turn in turns] == list(
        range(first["turn"], first["turn"] + len(turns))
    )


@scenes([*CLIENTS, ClaudeCodeWithoutHints], APIS)
def test_a_loop_keeps_its_pool_while_a_subagent_is_routed_on_its_own(scene):
    errand = scene.client.delegate(f"Work out: {scene.follow('x', 2)}")
    pair = f"[{scene.follow('a', 4)}, {scene.follow('x', 1)}]"
    assert 'ANSWER(["48", "y", "21"])' in scene.client.run(f"Work out: {pair} + [{errand}]")

    turns = scene.main_turns()
    subagent = [turn for turn in turns if turn["decision"] == "subagents"]
    parent = [turn for turn in turns if turn["decision"] == "main"]
    assert (len(parent), len(subagent)) == (5, 3)
    assert_one_loop(parent)
    assert_one_loop(subagent)
    assert subagent[0]["pool"] == "helper" != parent[0]["pool"]


@scenes([*CLIENTS, ClaudeCodeWithoutHints], APIS)
def test_compaction_in_mid_loop_leaves_the_session_where_it_was(scene):
    nearly_full = programs.CONTEXT_TOKENS - 5000
    scene.respond_once("cat b", lambda said: dataclasses.replace(said, prompt_tokens=nearly_full))
    assert 'ANSWER("48")' in scene.client.run(f"Work out: {scene.follow('a', 4)}")

    main = scene.main_turns()
    assert_one_loop(main)
    [compaction] = [turn for turn in scene.turns() if turn["side_request"] == "compaction"]
    assert compaction["pool"] == main[0]["pool"]
    assert main[1]["id"] < compaction["id"] < main[2]["id"]


@scenes([ClaudeCode, Codex], ["chat"])
def test_a_pools_own_call_ids_and_signatures_come_back_to_it(scene):
    def as_kimi_and_gemini(said, stream):
        signed = b'"functions.run:0", "extra_content": {"google": {"thought_signature": "c2ln"}}'
        ids = [f'"{call.id}"'.encode() for call in said.calls]
        return [event.replace(ids[0], signed) for event in stream] if ids else stream

    for solver in scene.solvers:
        solver.spoil = as_kimi_and_gemini
    assert 'ANSWER("48")' in scene.client.run(f"Work out: {scene.follow('a', 4)}")

    assert_one_loop(scene.main_turns())
    messages = scene.requests_with_tools()[-1]["messages"]
    calls = [call for message in messages for call in message.get("tool_calls", ())]
    signature = {"google": {"thought_signature": "c2ln"}}
    assert [(c["id"], c["extra_content"]) for c in calls] == [("functions.run:0", signature)] * 4


@scenes(CLIENTS, APIS)
def test_a_resumed_conversation_moves_to_a_pool_of_another_api(scene):
    """Each pool refuses reasoning that it did not sign."""
    assert 'ANSWER("c")' in scene.client.run(f"Work out: {scene.follow('a', 2)}")
    with solving("next", APIS[APIS.index(scene.api) - 1]) as successor:
        scene.solvers.append(successor)
        scene.router.reload([*pools_of(scene.solvers), restless("main", [successor])])
        assert 'ANSWER("21")' in scene.client.run(f"Work out: {scene.follow('x', 2)}", resume=True)

    main = scene.main_turns()
    assert [turn["pool"] == "next" for turn in main] == [False] * 3 + [True] * 3
    assert_one_loop(main[3:], "current_unavailable")


@pytest.mark.parametrize(
    "scene",
    [
        (kind, api)
        for kind, own in ((ClaudeCode, "messages"), (Codex, "responses"), (Opencode, "chat"))
        for api in APIS
        if api != own
    ],
    ids=lambda pairing: f"{pairing[0].__name__} on {pairing[1]}",
    indirect=True,
)
def test_each_translated_prompt_extends_the_one_before(scene):
    scene.client.run(f"Work out: {scene.follow('a', 4)}")

    # Cache breakpoints move on with each turn, and are no part of the prompt.
    mark = ', "cache_control": {"type": "ephemeral"}'
    requests = [json.loads(json.dumps(r).replace(mark, "")) for r in scene.requests_with_tools()]
    assert len(requests) == 5
    name = HISTORY[scene.api]
    for earlier, later in itertools.pairwise(requests):
        assert json.dumps(later[name]).startswith(json.dumps(earlier[name]).removesuffix("]"))
        assert json.dumps(later | {name: None}) == json.dumps(earlier | {name: None})


@scenes(CLIENTS, APIS)
@pytest.mark.parametrize("lost_events", [1, 5], ids=["after the call", "inside the call"])
def test_a_client_recovers_from_a_stream_that_stops_early(scene, lost_events):
    events_after_the_stop_reason = {"chat": 2, "messages": 1, "responses": 0}[scene.api]
    end = -lost_events - events_after_the_stop_reason
    spoil = scene.once("cat b", lambda stream: stream[:end])
    for solver in scene.solvers:
        solver.spoil = spoil

    assert 'ANSWER("48")' in scene.client.run(f"Work out: {scene.follow('a', 4)}")

    main = scene.main_turns()
    assert [bool(turn["error"]) for turn in main[:3]] == [False, True, False]
    assert {turn["pool"] for turn in main} == {main[0]["pool"]}
    assert {turn["phase"] for turn in main[1:]} == {"tool_loop"}


def fail_with(*details):
    def fail(_):
        raise Failure(*details)

    return fail


@scenes(CLIENTS, ["chat"])
@pytest.mark.parametrize("status", [429, 503])
def test_a_client_waits_for_the_owner_of_its_loop(scene, status):
    scene.respond_once("cat b", fail_with(status, "Busy."))

    assert 'ANSWER("48")' in scene.client.run(f"Work out: {scene.follow('a', 4)}")

    main = scene.main_turns()
    assert main.pop(1)["status"] == 503
    assert_one_loop(main)


@scenes(CLIENTS, ["chat"])
def test_a_pools_overflow_makes_the_client_compact(scene):
    overflow = "This model's maximum context length is 196608 tokens."
    scene.respond_once("cat c", fail_with(400, overflow))
    task = f"Work out: {scene.follow('a', 4)}"

    output = scene.client.run(task, may_fail=True)
    if isinstance(scene.client, Codex):
        output = scene.client.run("Go on.", resume=True)

    assert 'ANSWER("48")' in output
    assert "compaction" in [turn["side_request"] for turn in scene.turns()]


@scenes([ClaudeCode, Codex], ["chat"])
def test_an_image_that_a_tool_read_reaches_a_chat_pool_as_an_image(scene):
    image = scene.client.project / "dot.png"
    image.write_bytes(programs.PNG)
    look = "view_image(path={!r})" if isinstance(scene.client, Codex) else "Read(file_path={!r})"

    scene.client.run(f"Work out: {look.format(str(image))}")

    messages = scene.requests_with_tools()[-1]["messages"]
    after_result = messages[[message["role"] for message in messages].index("tool") + 1]
    assert after_result["content"][1]["image_url"]["url"].startswith("data:image/png;base64,")


@scenes([ClaudeCode], ["chat"])
def test_claude_code_counts_its_context_without_a_session_or_a_model_call(scene):
    assert "/ 196.6k" in scene.client.run("/context")

    assert [solver.requests for solver in scene.solvers] == [[], [], []]
    assert scene.router.http.get("/v1/router_replay").json()["data"] == []


@scenes([ClaudeCode], ["chat"])
@pytest.mark.parametrize("alias", ["haiku", "sonnet", "opus"])
def test_claude_codes_subagents_may_name_a_model_that_no_decision_serves(scene, alias):
    scene.client.setup += pasted("Claude Code", scene.router.url)[1]
    errand = scene.client.delegate(f"Work out: {scene.follow('x', 2)}")
    assert 'ANSWER("21")' in scene.client.run(f"Work out: {errand[:-1]}, model={alias!r})")


@scenes([Opencode], APIS)
@pytest.mark.parametrize(("package", "api"), [("anthropic", "messages"), ("openai", "responses")])
def test_opencode_speaks_the_other_apis_and_returns_reasoning(scene, package, api):
    scene.client.setup = scene.client.setup.replace("openai-compatible", package)

    assert 'ANSWER("d")' in scene.client.run(f"Work out: {scene.follow('a', 3)}")

    assert_one_loop(scene.main_turns())
    assert {turn["api"] for turn in scene.turns()} == {api}
    assert "I have 2 results." in json.dumps(scene.requests_with_tools()[-1])


@scenes([Codex], ["chat"])
def test_codex_takes_its_window_from_the_list_of_models(scene):
    scene.client.setup = scene.client.setup.replace("model_context_window", "# ")
    scene.client.setup += f'model_catalog_url = "{scene.router.url}/v1/models"\n'
    # Below the window that Codex assumes for a model that it does not know.
    nearly_full = programs.CONTEXT_TOKENS - 5000
    scene.respond_once("cat b", lambda said: dataclasses.replace(said, prompt_tokens=nearly_full))

    assert 'ANSWER("48")' in scene.client.run(f"Work out: {scene.follow('a', 4)}")

    assert "compaction" in [turn["side_request"] for turn in scene.turns()]
