"""Feedback, the report, canaries and Learned, on two routers that share a Redis."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from uuid import uuid4

import pytest
from typer.testing import CliRunner

from saar_router.cli.main import app
from tests.support.agent import Agent
from tests.support.backend import failure
from tests.support.manifests import decision, pool
from tests.support.recipes import recipes
from tests.support.redis import RedisServer
from tests.support.replies import Answer
from tests.support.router import Router, eventually, route_of

CALLERS = [f"caller-{number}" for number in range(40)]
LEARNED = {"type": "Learned", "successValue": 10}


def manifests(backend, share=0.2):
    """A turn costs 1 on `small` and 2 on `large`."""
    canary = {"models": ["trial"], "priority": 1, "matches": [{"sessionShare": share}]}
    return [
        pool("small", backend, quality=0.3, price={"output": 100_000}),
        pool("large", backend, quality=0.9, price={"output": 200_000}),
        decision("general", "small", "large", session={"policy": "UserTurn"}),
        decision("hashed", "small", models=["hashed"], session={"messageHashFallback": True}),
        decision("canary", "large", **canary),
        decision("main", "small", models=["trial"], session={"policy": "Sticky"}),
        decision("learned", "small", "large", models=["learned"], selector=LEARNED),
    ]


@pytest.fixture(scope="module")
def routers(tmp_path_factory, backend):
    folder = tmp_path_factory.mktemp("outcomes")
    lines = [f"{name}:{name}-key" for name in CALLERS] + ["root:root-key:admin"]
    (folder / "keys").write_text("\n".join(lines))
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        redis = stack.enter_context(RedisServer(folder))
        flags = ("--redis-url", redis.url, "--api-keys-file", folder / "keys")

        def start(name):
            return stack.enter_context(closing(Router(folder / name, manifests(backend), *flags)))

        yield list(threads.map(start, "ab"))


class Team:
    """A caller that sends its turns to one router, and its ratings to the other."""

    def __init__(self, routers, name):
        self.here, self.there = routers
        self.key = f"{name}-key"
        self.headers = {"x-api-key": self.key}

    def agent(self, headers=(), **options):
        return Agent(self.here, headers=self.headers | dict(headers), **options)

    def rate(self, router=None, **body):
        return (router or self.there).http.post("/v1/feedback", json=body, headers=self.headers)

    def get(self, **params):
        return self.here.http.get("/v1/outcomes", params=params, headers=self.headers)

    def rows(self, *names):
        return [tuple(row[name] for name in names) for row in self.get().json()["data"]]

    def saar(self, *words):
        return CliRunner().invoke(app, [*words, "--url", self.here.url, "--api-key", self.key])


@pytest.fixture
def new_team(routers, backend):
    backend.reset()
    return lambda: Team(routers, CALLERS.pop())


@pytest.fixture
def team(new_team):
    return new_team()


def test_a_session_is_rated_on_another_router_as_its_turn_ends_and_a_repeat_replaces(team):
    agent, unrated = team.agent(stream=True), team.agent()
    unrated.say("Hello", 0)
    reply = agent.say("Hello", 0)

    assert team.rate(session_id=agent.session, success=False).json() == {
        "object": "feedback",
        "score": 0,
        "decision": "general",
        "pool": "small",
    }
    assert team.rate(replay_id=reply.headers["x-vsr-replay-id"], score=0.5).status_code == 200
    assert team.get(by="decision,pool").json()["data"] == [
        {
            "decision": "general",
            "pool": "small",
            "sessions": 2,
            "rated": 1,
            "rated_share": 0.5,
            "success_rate": 0.5,
            "interval": pytest.approx([0.0546, 0.9454], abs=1e-4),
            "cost_per_session": 1,
            "cost_per_success": 2,
        }
    ]


@pytest.mark.parametrize(
    ("model", "credit"), [("auto", "general"), ("hashed", "hashed"), ("small", "")]
)
def test_a_request_without_a_session_id_is_rated_by_its_replay_id(team, model, credit):
    reply = team.agent(session=False, model=model).say("Hello", 0)
    team.rate(replay_id=reply.headers["x-vsr-replay-id"], success=True).raise_for_status()

    assert team.rows("decision", "pool", "sessions", "rated") == [(credit, "small", 1, 1)]


def test_the_pool_with_the_most_of_its_own_turns_gets_the_session_and_its_whole_cost(team):
    agent = team.agent(headers={"x-claude-code-session-id": "work"}, session=False)
    for demand in (0, 1, 1):
        agent.say("Go on", demand)
    for extra in (
        {"x-claude-code-agent-id": "helper"},
        {"x-claude-code-request-class": "auxiliary"},
    ):
        other = team.agent(headers=agent.headers | extra, session=False, model="small")
        for _ in range(3):
            other.say("Look")
    team.rate(session_id="work", success=True).raise_for_status()

    assert team.rows("pool", "sessions", "rated", "cost_per_session") == [("large", 1, 1, 11)]


def test_a_sub_agent_with_a_session_id_of_its_own_counts_with_its_parent(team):
    parent = team.agent()
    child = team.agent(headers={"x-parent-session-id": parent.session})
    parent.say("Delegate", 1)
    child.say("Look", 0)
    team.rate(session_id=child.session, success=True).raise_for_status()

    assert team.rows("pool", "sessions", "rated", "cost_per_session") == [("large", 1, 1, 3)]


def test_a_session_that_its_pool_refused_can_be_rated_as_a_failure(team, backend):
    backend.script.append(failure(400))
    agent = team.agent()

    assert agent.say("Hello", 0).status_code == 400
    assert team.rate(session_id=agent.session, success=False).json()["pool"] == "small"


def test_only_its_caller_or_an_admin_can_rate_a_session_or_see_it(team, new_team, routers):
    stranger, admin, agent = new_team(), Team(routers, "root"), team.agent()
    replay_id = agent.say("Hello").headers["x-vsr-replay-id"]
    names = [{"session_id": agent.session}, {"replay_id": replay_id}]
    tries = [(stranger, name) for name in names]
    tries += [(team, {"session_id": "unknown"}), (team, {"replay_id": "nonsense"})]
    with ThreadPoolExecutor() as threads:
        refusals = list(threads.map(lambda each: each[0].rate(**each[1], success=True), tries))

    assert [each.status_code for each in refusals] == [404] * 4
    assert len({each.text for each in refusals}) == 1
    assert (team.rows("rated"), stranger.rows()) == ([(0,)], [])
    assert [admin.rate(**name, success=True).status_code for name in names] == [200, 200]
    assert team.rows("rated") == [(1,)]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "Send JSON"),
        (b"[]", 400, "Send JSON"),
        (b'{"session_id": "\xff", "success": true}', 400, "Send JSON"),
        (b'{"session_id": "s", "success": "false"}', 400, "$.success"),
        (b'{"session_id": "s", "score": 1.5}', 400, "$.score"),
        (b'{"session_id": "s", "score": NaN}', 400, "Send JSON"),
        (b'{"session_id": "s"}', 400, "exactly one of success"),
        (b'{"session_id": "s", "success": true, "score": 0}', 400, "exactly one of success"),
        (b'{"success": true}', 400, "exactly one of session_id"),
        (b" " * 20_000, 413, "exceeds"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_rating_is_refused_with_its_cause(routers, body, status, words):
    answer = routers[0].http.post("/v1/feedback", content=body, headers={"x-api-key": "root-key"})

    assert answer.status_code == status
    assert words in answer.json()["error"]["message"]


def test_the_report_takes_other_groups_and_days(team):
    team.agent().say("Hello", 0)

    assert [row["model"] for row in team.get(by="Model").json()["data"]] == ["small-model"]
    assert team.get(to="0001-01").json()["data"] == []
    assert [team.get(**bad).status_code for bad in ({"by": "user"}, {"from": "May"})] == [400, 400]


def test_a_canary_holds_its_share_on_both_routers_and_lets_go_at_a_free_turn(team, backend):
    backend.default = lambda seen: Answer(calls=[f"call_{uuid4().hex}"])
    agents = [team.agent(model="trial", session=f"s{number}") for number in range(60)]
    first = [route_of(agent.say("Start"))[0] for agent in agents]
    for agent in agents:
        agent.router = team.there
    backend.default = lambda seen: Answer()

    assert [route_of(agent.answer_tools())[0] for agent in agents] == first
    backend.default = lambda seen: Answer(calls=[f"call_{uuid4().hex}"])
    assert [route_of(agent.say("Again"))[0] for agent in agents] == first
    assert 3 <= first.count("large") <= 23
    children = (team.agent({"x-parent-session-id": a.session}, model="trial") for a in agents[:20])
    assert [route_of(child.say("Look"))[0] for child in children] == first[:20]

    team.there.reload(manifests(backend, share=0))
    backend.default = lambda seen: Answer()
    canary = agents[first.index("large")]
    assert route_of(canary.answer_tools()) == ("large", "tool_loop_lock")
    assert route_of(canary.say("Next"))[0] == "small"
    team.there.reload(manifests(backend))


def test_learned_finds_the_better_pool_and_every_router_follows(team):
    def work(router):
        agent = Agent(router, model="learned", headers=team.headers)
        return agent, route_of(agent.say("Fix it"))[0]

    early = [work(team.here) for _ in range(24)]
    for agent, served in early:
        team.rate(team.here, session_id=agent.session, success=served == "large")

    def mostly_large(router):
        return Counter(work(router)[1] for _ in range(20))["large"] >= 18

    assert mostly_large(team.here)
    eventually(lambda: mostly_large(team.there))

    loser = next(agent for agent, served in early if served == "small")
    child = team.agent({"x-parent-session-id": loser.session}, model="learned")
    assert route_of(loser.say("Go on"))[0] == route_of(child.say("Look"))[0] == "small"
    newcomer = eventually(lambda: (found := work(team.here))[1] == "large" and found[0])
    explained = team.saar("explain", newcomer.session, "--details").output
    assert "Learned drew large" in explained
    assert "drawn as" in explained


def test_the_commands_rate_and_compare(team):
    for number in range(40):
        reply = team.agent(model="trial", session=f"s{number}").say("Fix it")
        verdict = "--success" if route_of(reply)[0] == "large" else "--failure"
        name = reply.headers["x-vsr-replay-id"] if number % 2 else f"s{number}"
        if number < 2:
            assert "It counts for the pool" in team.saar("feedback", name, verdict).output
        else:
            team.rate(team.here, session_id=f"s{number}", success=verdict == "--success")
    for demand in (0, 1):
        team.agent().say("Hello", demand)
    printed = " ".join(team.saar("outcomes").output.split())

    assert "canary is better than main" in printed
    assert "chosen by demand, so they got different tasks and cannot be compared" in printed
    report = json.loads(team.saar("outcomes", "--by", "decision", "--json").output)
    assert [row["success_rate"] for row in report["data"]] == [1, None, 0]
    assert team.saar("feedback", "s0").exit_code == 2
    assert team.saar("feedback", "s0", "--score", "nan").exit_code == 2


def test_the_manuals_call_from_an_sdk_rates_its_session(team, backend, monkeypatch):
    backend.default = lambda seen: Answer("42")
    monkeypatch.setenv("SAAR_API_KEY", team.key)
    exec(recipes(team.here.url)[-1], {})

    assert team.rows("rated", "success_rate") == [(1, 1)]
