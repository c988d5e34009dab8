"""`saar explain`, on a running router."""

import json

import pytest
from typer.testing import CliRunner

from demo.processes import free_port
from saar_router.cli.main import app
from tests.integration.server.dashboard.showcase import KEYS, MARKUP, bearer
from tests.support.agent import Agent


def explain(url, *arguments, key=KEYS["platform"]):
    environment = {"SAAR_URL": url, "SAAR_API_KEY": key, "COLUMNS": "200"}
    return CliRunner().invoke(app, ["explain", *arguments], env=environment)


def test_every_turn_shows_its_pool_phase_reason_scores_and_cost(site):
    result = explain(f"{site.router.url}/v1/", "fix-checkout-race")

    assert result.exit_code == 0
    lines = result.stdout.splitlines()[2:]
    for number, response in enumerate(site.checkout):
        trace = site.router.trace(response, headers=bearer("platform"))
        heading, _, figures = lines[3 * number : 3 * number + 3]
        assert heading.split()[2:5] == [trace["pool"], trace["phase"], trace["reason"]]
        assert ("LOCK" in heading, "SWITCH" in heading) == (trace["locked"], trace["switched"])
        assert f"cost {trace['cost']:.4g}" in figures
        if price := trace["switch_price"]:
            assert f"gain {price['gain']:.3f} against price {price['price']:.3f}" in figures
    assert "strongest pool (frontier, qwen3-8b), with the cache counted" in lines[-1]
    assert "Replay id" not in result.stdout


def test_json_holds_the_traces_and_their_explanations(site):
    timeline = json.loads(explain(site.router.url, "fix-checkout-race", "--json").stdout)

    traces = [site.router.trace(turn, headers=bearer("platform")) for turn in site.checkout]
    for trace, turn in zip(traces, timeline["turns"], strict=True):
        assert trace.items() <= turn.items()
    assert [turn["chosen_at"] for turn in timeline["turns"]] == [None, 1, None, 3, 3, 3, None]
    assert (timeline["version"], timeline["complete"], timeline["switches"]) == (1, True, 2)
    assert timeline["cost"] == pytest.approx(sum(trace["cost"] for trace in traces))


def test_a_replay_id_shows_its_session_and_that_turns_numbers(site):
    replay_id = site.checkout[2].headers["x-vsr-replay-id"]

    text = explain(site.router.url, replay_id).stdout

    assert text.startswith("Session fix-checkout-race")
    assert (text.count("Switch price:"), text.count(replay_id)) == (1, 1)
    assert explain(site.router.url, replay_id, "--details").stdout.count("Replay id") == 7


def test_ids_cannot_style_or_steer_the_terminal(site, pair):
    assert explain(site.router.url, MARKUP).stdout.startswith(f"Session {MARKUP},")

    session = "clear\x1b[2J\x9b2J\u202e"
    metadata = json.dumps({"session_id": session, "thread_id": "bell\x07"})
    Agent(pair.router, session=False, headers={"x-codex-turn-metadata": metadata}).say("hi")
    for flags in ([], ["--json"]):
        result = explain(pair.router.url, session, *flags)
        assert "bell" in result.stdout
        assert result.stdout.replace("\n", "").isprintable()


def test_each_mistake_gets_its_own_message(site, new_backend):
    url, other = site.router.url, new_backend().url
    results = {
        "No session or turn has this id": explain(url, "missing"),
        "another caller's": explain(url, "fix-checkout-race", key=KEYS["support"]),
        "needs a valid API key": explain(url, "any", key=None),
        "only printable ASCII": explain(url, "any", key="schlüssel"),
        "id: String should have at most": explain(url, "x" * 5000),
        "no answer from": explain(f"http://127.0.0.1:{free_port()}", "any"),
        "--url must look like": explain("127.0.0.1:8080", "any"),
        "Is it a SAAR router?": explain(other, "any"),
    }

    for message, result in results.items():
        assert message in result.stderr
        assert result.exit_code in (1, 2) and not result.stdout
