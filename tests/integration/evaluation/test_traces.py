import gzip
import json

import msgspec
import pytest
import yaml
from typer.testing import CliRunner

from saar_router.cli.main import app
from saar_router.evaluation.recordings import read_recording
from saar_router.memory._ledger.trace import Trace
from saar_router.policy._signals.demand import estimate_demand
from tests.support.agent import Agent
from tests.support.deciding import pool
from tests.support.manifests import decision
from tests.support.manifests import pool as served_pool
from tests.support.replies import Answer
from tests.support.router import eventually

SMALL = {"quality": 0.5, "price": {"input": 1, "cachedInput": 0.1, "output": 2}}
LARGE = {"quality": 0.9, "price": {"input": 10, "cachedInput": 1, "output": 20}}
MANIFESTS = [pool("small", **SMALL), pool("large", **LARGE), decision("d", "small", "large")]


def request(t, tokens, prefix, **fields):
    sizes = {"input_tokens": tokens, "prefix_tokens": prefix, "output_tokens": 100}
    return {"t": t, **sizes, "tool_result": False, **fields}


TOKENS = {
    "requests": [
        request(0, 1000, 0, demand=0.1),
        request(5, 2000, 1000, demand=0.9, tool_result=True),
        request(9, 3000, 2000, demand=0.9),
    ]
}
CALL = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
TRANSCRIPT = {
    "messages": [
        {"role": "user", "content": "hi"},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c", "content": "found"},
        {"role": "assistant", "content": "Found."},
    ]
}


def evaluate(folder, content, *flags):
    (folder / "saar.yaml").write_text(yaml.safe_dump_all(MANIFESTS))
    (folder / "recorded").write_bytes(content if isinstance(content, bytes) else content.encode())
    command = ["evaluate", "traces", folder / "recorded", "-f", folder / "saar.yaml", *flags]
    return CliRunner().invoke(app, list(map(str, command)))


def scores(folder, content):
    done = evaluate(folder, content, "--json")
    assert done.exit_code == 0, done.output
    return {row["policy"]: row for row in json.loads(done.stdout)["policies"]}


def test_token_traces_are_priced_with_the_users_pools_and_their_cache(tmp_path):
    scored = scores(tmp_path, json.dumps(TOKENS))
    eager = scored["PerRequest"]
    assert (eager["switches"], eager["unsafe_switches"]) == (1, 0)
    assert eager["cost"] == pytest.approx((1200 + 1300 + 32_000) / 1e6)
    assert eager["baseline_cost"] == pytest.approx((12_000 + 13_000 + 14_000) / 1e6)
    assert eager["shortfall"] == pytest.approx(0.4 / 3)
    assert eager["hard_turns_served_percent"] == 50
    assert scored["always-large"]["cost_reduction_percent"] == pytest.approx(0)


def test_a_routing_log_replays_to_what_the_router_did(tmp_path, new_backend, new_router):
    backend, log = new_backend(), tmp_path / "routing.jsonl"
    pools = [served_pool("small", backend, **SMALL), served_pool("large", backend, **LARGE)]
    router = new_router([*pools, MANIFESTS[-1]], "--routing-log-file", log)
    agent = Agent(router)
    backend.will(Answer(calls=["c"], prompt=1000, cached=0))
    backend.will(Answer(prompt=2000, cached=1000), Answer(prompt=3000, cached=0))
    agent.say("look", 0.1), agent.answer_tools(0.9), agent.say("prove it", 0.9)
    eventually(lambda: log.read_text().count("\n") == 3)

    traces = list(map(json.loads, log.read_text().splitlines()))
    replayed = scores(tmp_path, log.read_bytes())["SessionAware"]
    assert replayed["switches"] == sum(trace["switched"] for trace in traces) == 1
    assert replayed["cost"] == pytest.approx(sum(trace["cost"] for trace in traces))


@pytest.mark.parametrize(
    ("record", "assumed"),
    [({"requests": [request(0, 10, 0)]}, "rank of the reply's"), (TRANSCRIPT, "own estimate")],
)
def test_the_report_names_the_demand_that_it_assumed(tmp_path, record, assumed):
    assert assumed in " ".join(evaluate(tmp_path, json.dumps(record)).stdout.split())


def test_a_recording_reads_alike_however_it_was_saved(tmp_path):
    line = json.dumps(TRANSCRIPT)
    clean = scores(tmp_path, f"{line}\n{line}\n")
    assert clean["Sticky"]["turns"] == 4
    untidy = f"\ufeff{line}\r\n\r\n{line}".encode()
    assert scores(tmp_path, untidy) == scores(tmp_path, gzip.compress(untidy)) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no turn"),
        (json.dumps(TOKENS, indent=1), "line 1: needs one whole JSON object"),
        (json.dumps(TOKENS) + '\n{"requests": [{"t": 1}]}', "line 2: Object missing required"),
        ('{"version": 99}', "this saar reads version 1"),
        (gzip.compress(json.dumps(TOKENS).encode())[:-9], "incomplete gzip"),
    ],
    ids=["empty", "indented", "incomplete", "newer", "cut"],
)
def test_a_bad_recording_is_refused_with_the_cause(tmp_path, content, cause):
    done = evaluate(tmp_path, content)
    assert done.exit_code == 1
    assert cause in done.stderr


def test_the_frontier_is_drawn(tmp_path):
    assert evaluate(tmp_path, json.dumps(TOKENS), "--plot", tmp_path / "f.svg").exit_code == 0
    assert "Lookahead, by costWeight" in (tmp_path / "f.svg").read_text()


def test_whole_numbers_may_have_a_point_as_data_frames_write_them(tmp_path):
    clean = json.dumps(TOKENS)
    assert scores(tmp_path, clean.replace("000", "000.0")) == scores(tmp_path, clean)


def session(*demands):
    """None stands for a tool result. Its long reply would rank as a hard turn."""
    loop = {"tool_result": True, "output_tokens": 900}
    return {
        "requests": [
            request(n, 1000 * (n + 1), 1000 * n, **(loop if demand is None else {"demand": demand}))
            for n, demand in enumerate(demands)
        ]
    }


def test_a_tool_loop_has_the_demand_of_the_message_that_opened_it(tmp_path):
    scored = scores(tmp_path, json.dumps(session(0.1, None, None, 0.9, None)))
    assert scored["UserTurn"]["short_turns_percent"] == 0
    assert scored["Sticky"]["short_turns_percent"] == 40


def test_a_transcripts_loop_keeps_its_demand_however_its_tools_fare(tmp_path):
    failing = {"role": "tool", "tool_call_id": "c", "content": "Error: deadlock\nTraceback"}
    opening, call, _, answer = TRANSCRIPT["messages"]
    (tmp_path / "f").write_text(json.dumps({"messages": [opening, *[call, failing] * 4, answer]}))
    [turns] = read_recording(tmp_path / "f").sessions
    assert len(turns) == 5
    assert len({estimate_demand(each.turn.activity(), None) for each in turns}) == 1


@pytest.mark.parametrize(("stated", "demands"), [(False, [0.1, 0.1, 0.1]), (True, [0.1, 0.9, 0.1])])
def test_a_logged_loop_keeps_only_a_demand_that_was_stated(tmp_path, stated, demands):
    common = {"time": "2026-01-01T00:00:00Z", "status": 200, "session_id": "s", "decision": "d"}
    common |= {"api": "chat", "requested_model": "auto"}
    traces = [
        Trace(id="1", demand=0.1, **common),
        Trace(id="2", demand=0.9, demand_stated=stated, has_tool_results=True, **common),
        Trace(id="3", has_tool_results=True, **common),
    ]
    (tmp_path / "log").write_bytes(msgspec.json.Encoder().encode_lines(traces))
    [turns] = read_recording(tmp_path / "log").sessions
    assert [each.turn.stated_demand for each in turns] == demands


def test_a_random_mix_costs_what_the_policy_in_force_does(tmp_path):
    scored = scores(tmp_path, "\n".join(json.dumps(session(d, None)) for d in (0.1, 0.1, 0.1, 0.9)))
    mix, policy = scored["random-mix"], scored["SessionAware"]
    assert mix["cost"] == pytest.approx(policy["cost"])
    # A quarter of the sessions draw the large pool, whatever they need.
    assert mix["hard_turns_served_percent"] == pytest.approx(25)
    assert (mix["short_turns_percent"], policy["short_turns_percent"]) == (pytest.approx(18.75), 0)


def test_every_pool_is_listed_by_itself_even_one_that_is_too_small_or_unused(tmp_path):
    manifests = [pool("tiny", contextLength=1500, quality=0.1), *MANIFESTS]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(manifests))
    (tmp_path / "f").write_text(json.dumps(TOKENS))
    command = ["evaluate", "traces", str(tmp_path / "f"), "-f", str(tmp_path / "all.yaml")]
    report = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    alone = {row["policy"]: row["turns"] for row in report["policies"] if "always" in row["policy"]}
    assert alone == {"always-tiny": 3, "always-small": 3, "always-large": 3}
    assert "always-tiny counts 2 turns that its window could not hold." in report["notes"]
