"""The README, the start and the guides, followed as written with scripted pools."""

import json
import re
from types import SimpleNamespace

import pytest
import yaml

from tests.support.examples import coding_agents
from tests.support.pasting import DOCS, REPO, blocks, commands_in, pasted
from tests.support.reader import Reader
from tests.support.replies import Answer

GUIDES = DOCS / "guides"
CHORE, HARD = "Fix the typo in the title", "Port this module to Rust"

# `make test-clients` runs the real program with the same variables.
CLAUDE = """claude() {
  curl -si "$ANTHROPIC_BASE_URL/v1/messages" -H "authorization: Bearer $ANTHROPIC_AUTH_TOKEN" \
    -H 'x-claude-code-session-id: work' -d '{"model": "'"$ANTHROPIC_MODEL"'", "max_tokens": 99,
      "messages": [{"role": "user", "content": "'"$2"'"}]}'
}"""


@pytest.fixture
def pools(new_backend):
    return SimpleNamespace(small=new_backend(), large=new_backend(), new=new_backend())


@pytest.fixture
def reader(tmp_path, pools):
    """One who has installed SAAR and saved the start's manifests."""
    urls = [pool.url for pool in vars(pools).values()]
    swaps = {f"http://127.0.0.1:{8001 + at}/v1": url for at, url in enumerate(urls)}
    with Reader(tmp_path, {**swaps, ".venv/bin/": ""}, CLAUDE) as reader:
        reader.save_files(DOCS / "start.md")
        yield reader


def served_by(printed):
    return re.findall(r"^x-vsr-selected-model: (\S+)", printed, re.MULTILINE)


def say(reader, session, text=CHORE):
    body = {"model": "auto", "messages": [{"role": "user", "content": text}]}
    return reader.http.post(
        "/v1/chat/completions", json=body, headers={"x-session-id": session}
    ).headers


def test_the_readmes_first_example(reader):
    _, serve, call, *_ = map(commands_in, blocks((REPO / "README.md").read_text()))

    printed = "".join(map(reader.run, [serve[-1], *call]))

    assert served_by(printed) == ["small"]
    assert "new_session" in printed.partition("Session first")[2]


def test_the_start_sends_a_chore_down_and_a_hard_task_up(reader):
    page = DOCS / "start.md"

    printed = reader.follow(page, "Run the router", "Send two messages", "Ask why")

    assert served_by(printed) == ["small", "large"]
    (shown,) = pasted("Ask why", reader.url, page)
    explanations = [line for line in shown.splitlines() if line[0] == " " and "cost" not in line]
    assert explanations
    assert [line for line in explanations if line not in printed] == []


def test_coding_agents_reach_each_tier_without_kubernetes(reader, pools):
    manifests = coding_agents(
        {
            "small": {"endpoints": [pools.small.url]},
            "medium": {"endpoints": [pools.large.url]},
            "frontier": {"provider": "Anthropic", "endpoints": [pools.new.url]},
        }
    )
    (reader.folder / "agents.yaml").write_text(yaml.safe_dump_all(manifests))
    reader.follow(GUIDES / "coding-agents.md", "Without Kubernetes")
    reader.run("ROUTER_KEY=unused\n" + pasted("Claude Code", reader.url)[0])

    tasks = (CHORE, "Add pagination to the orders endpoint", HARD)
    printed = "\n".join(reader.run(f"claude -p '{task}'") for task in tasks)

    assert served_by(printed) == ["small", "medium", "frontier"]


def test_a_team_spends_its_budget_and_moves_down(reader, pools):
    page = GUIDES / "team-budgets.md"
    pools.large.default = lambda seen: Answer(prompt=0, completion=100_000_000)  # It costs 60.
    reader.follow(page, "Make keys", "Set a budget")

    first, second = (reader.follow(page, "See who spends it") for _ in range(2))

    assert served_by(first) == ["large"]
    assert "x-saar-budget-remaining: 500" in first
    assert re.search(r"^payments +ann +large +1 .* 60", first, re.MULTILINE)
    (budget,) = json.loads(first.splitlines()[-1])["data"]
    assert (budget["caller"], round(budget["remaining"])) == ("payments", 440)
    assert served_by(second) == ["small"]
    assert "x-saar-reason: budget_downgrade" in second


def test_a_canary_gets_a_tenth_of_the_sessions_and_a_fair_comparison(reader):
    page = GUIDES / "new-model.md"
    reader.follow(page, "Start a canary")
    served = {f"s{n}": say(reader, f"s{n}")["x-vsr-selected-model"] for n in range(100)}
    tried = [session for session, pool in served.items() if pool == "new-model"]
    assert 5 <= len(tried) <= 15

    for session in served.keys() - {tried[0]}:
        rating = {"session_id": session, "success": session in tried}
        reader.http.post("/v1/feedback", json=rating).raise_for_status()
    reader.environment["SESSION"] = tried[0]
    printed = " ".join(reader.follow(page, "Rate the sessions", "Compare").split())

    assert f"canary {len(tried)} {len(tried)} (100%) 100.0%" in printed
    assert "canary is better than general" in printed
    assert "different requests" not in printed


def test_a_slow_turn_shows_its_failed_attempt_and_its_times(reader, pools):
    reader.run("saar serve -f saar.yaml")
    pools.small.stop()
    reader.environment["SESSION"] = say(reader, "slow")["x-vsr-replay-id"]
    pools.small.start()

    printed = " ".join(reader.follow(GUIDES / "slow.md").split())

    assert "RETRIED" in printed
    assert re.search(r"First byte after [\d,]+ ms", printed)
    assert 'saar_pool_healthy_replicas{pool="large"} 1' in printed


def test_an_imported_configuration_is_served(reader):
    page = GUIDES / "migration.md"
    (fragment,) = [block.body for block in blocks(page.read_text()) if block.language == "yaml"]
    (reader.folder / "config.yaml").write_text(fragment)
    *commands, serve = commands_in(blocks(page.read_text())[0])
    for command in commands:
        reader.run(command)
    reader.run("sed -i 's#http://fill-in.invalid/v1#http://127.0.0.1:8001/v1#' saar.yaml")

    reader.run(serve)

    assert say(reader, "imported")["x-vsr-selected-decision"] == "agentic"
