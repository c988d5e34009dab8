"""What release 307bddc stored still opens, and means what it meant.

`record.py` made the files in `307bddc/` by running that release. They are never made again: a
later release gets a folder of its own. Beside the stored data lie the release's own answers.

Redis's records are loaded as they were dumped, but for two things that cannot be kept. A replica's
id is its URL, and the backends get new ports. And an open claim's end is moved to the future.
"""

import json
import re
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from saar_router.cluster._contract.names import ROUTING_MAP
from saar_router.cluster.assembly import Assembly
from saar_router.memory.factory import open_memory
from saar_router.resources.parsing import parse_resource
from saar_router.server._observers import presence
from tests.integration.compat import stored
from tests.support.agent import Agent
from tests.support.backend import Backend
from tests.support.redis import RedisServer
from tests.support.router import SAAR, Router, eventually, route_of

FILES = Path(__file__).with_name("307bddc")
TRAFFIC = json.loads((FILES / "traffic.json").read_text())
CENTURY = 100 * 365 * 86_400


def saar(*arguments):
    return subprocess.run([SAAR, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def as_far_as(released, today):
    """Today's answer without the fields that were added since."""
    if isinstance(released, dict):
        return {name: as_far_as(value, today[name]) for name, value in released.items()}
    if isinstance(released, list):
        return [as_far_as(*pair) for pair in zip(released, today, strict=True)]
    return today


@pytest.fixture(scope="module")
def _parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder))
        backends = {name: stack.enter_context(closing(Backend())) for name in TRAFFIC["urls"]}
        urls = {TRAFFIC["urls"][name]: backend.url for name, backend in backends.items()}

        def with_new_urls(text):
            return re.sub("|".join(map(re.escape, urls)), lambda old: urls[old[0]], text)

        def restore():
            text = with_new_urls((FILES / "redis.jsonl").read_text())
            text = re.sub(r"(\\n\\n\\n)\d+", rf"\g<1>{redis.client.time()[0] + 120}", text)
            redis.client.flushall()
            stored.restore(redis.client, map(json.loads, text.splitlines()))

        restore()
        flags = "--redis-url", redis.url, "--trace-ttl", CENTURY
        router = stack.enter_context(closing(Router(folder, stored.manifests(backends), *flags)))
        lasting = [f"saar:1:{{ledger}}table:{name}" for name in ("totals", "habits:v1:planned")]
        yield SimpleNamespace(
            router=router,
            redis=redis,
            restore=restore,
            backends=backends,
            traffic=json.loads(with_new_urls(json.dumps(TRAFFIC))),
            lasting=lasting,
        )


@pytest.fixture
def upgraded(_parts):
    """A router of today, on the Redis that the release left."""
    _parts.router.http.get("/v1/stats")  # It writes out what an earlier test left in its batch.
    _parts.restore()
    for backend in _parts.backends.values():
        backend.reset()
    return _parts


@pytest.mark.parametrize("loop", TRAFFIC["loops"], ids=lambda loop: f"{loop[0]}-{loop[1]}")
def test_an_open_tool_loop_stays_locked(upgraded, loop):
    api, session, history, open_calls = loop
    agent = Agent(upgraded.router, api, session=session, model="eager")
    agent.history, agent.open_calls = list(history), open_calls

    assert route_of(agent.answer_tools(0.0)) == ("large", "tool_loop_lock")
    assert agent.say("Something easy", 0.0).headers["x-vsr-selected-model"] == "small"


@pytest.mark.parametrize("response_id", TRAFFIC["chains"], ids=["in a session", "without one"])
def test_a_stored_response_holds_its_replica(upgraded, response_id):
    session, replica = upgraded.traffic["chains"][response_id]
    agent = Agent(upgraded.router, "responses", session=session, model="eager")

    response = agent.say("Go on", 0.0, previous_response_id=response_id)

    assert route_of(response) == ("large", "provider_state_lock")
    assert [backend.url for backend in upgraded.backends.values() if backend.seen] == [replica]


@pytest.mark.parametrize(("session", "turns"), [("settled", 3), ("claimed", 0)])
def test_a_session_and_an_open_claim_are_remembered(upgraded, session, turns):
    trace = upgraded.router.trace(Agent(upgraded.router, session=session).say("Go on", 0.9))

    assert (trace["previous_pool"], trace["turn"]) == ("large", turns)


@pytest.mark.parametrize("path", stored.QUERIES)
def test_traces_and_totals_read_as_they_did(upgraded, path):
    released = upgraded.traffic["answers"][path]

    assert as_far_as(released, upgraded.router.http.get(path).json()) == released


def test_old_traces_are_explained_and_new_turns_add_to_the_totals(upgraded):
    before = upgraded.traffic["answers"]["/v1/stats"]["total"]["calls"]
    Agent(upgraded.router, session="settled").say("Go on", 0.9)

    timeline = json.loads(saar("explain", "settled", "--url", upgraded.router.url, "--json"))

    assert [turn["pool"] for turn in timeline["turns"]] == ["small", "large", "large", "large"]
    assert timeline["complete"]
    assert upgraded.router.http.get("/v1/stats").json()["total"]["calls"] == before + 1


def test_lookahead_goes_on_from_what_it_had_learnt(upgraded):
    body = {"model": "planned", "messages": [{"role": "user", "content": "hi"}]}

    def plan():
        dry_run = upgraded.router.http.post("/v1/decision", json=body, headers={"session-id": "s"})
        found = dry_run.json()["lookahead"]
        return found and not found["learning"] and found

    assert eventually(plan)["turns_seen"] == stored.LESSONS


def test_a_router_lifts_the_expiry_of_totals_and_habits_without_any_traffic(upgraded, new_router):
    redis = upgraded.redis.client
    assert redis.ttl(upgraded.lasting[0]) > 0

    new_router(stored.manifests(upgraded.backends), "--redis-url", upgraded.redis.url)

    eventually(lambda: [redis.ttl(key) for key in upgraded.lasting] == [-1, -1], seconds=10)


async def test_rosters_keep_their_members(upgraded):
    limits = {"ttl_seconds": CENTURY, "max_sessions": 1, "trace_ttl_seconds": 60, "max_traces": 1}
    _, ledger = open_memory(upgraded.redis.url, **limits, on_error=lambda: None)
    rosters = [
        presence.decision_sessions("agentic"),
        presence.pool_sessions("own"),
        presence.open_loops("own"),
        presence.replica_sessions("pod"),
        presence.stored_chains("pod"),
    ]

    assert [await ledger.headcount(roster, CENTURY) for roster in rosters] == [1, 2, 3, 4, 5]
    await ledger.close()


def test_a_routing_log_replays_as_it_did():
    released = json.loads((FILES / "replay.json").read_text())

    today = json.loads(saar("evaluate", "traces", FILES / "routing.jsonl", "--json"))

    today["policies"] = [row for row in today["policies"] if row["policy"] != "random-mix"]
    today["notes"] = [note for note in today["notes"] if note in released["notes"]]
    assert as_far_as(released, today) == released


def test_a_calibration_file_gives_the_demands_that_it_gave(tmp_path):
    released = json.loads((FILES / "demands.json").read_text())
    prompts = tmp_path / "prompts.jsonl"
    prompts.write_text("".join(json.dumps({"prompt": prompt}) + "\n" for prompt in released))

    today = saar("demand", prompts, "--model", FILES / "calibration.json").split()

    assert dict(zip(released, today, strict=True)) == released


async def test_a_router_loads_what_the_operator_published():
    config_map, keys = json.loads((FILES / "published.json").read_text())
    model = (FILES / "calibration.json").read_text()
    loaded = []

    async def use(configuration):
        loaded.append(configuration)

    await Assembly().load(
        {ROUTING_MAP: config_map, "demand": {"data": {"model": model}}}, keys, use
    )

    (configuration,) = loaded
    resources = {**configuration.pools, **configuration.decisions}
    assert {name: resource.spec for name, resource in resources.items()} == {
        manifest["metadata"]["name"]: parse_resource(manifest).spec for manifest in stored.CLUSTER
    }
    assert configuration.pool_keys == {"hosted": "not-a-key"}
    assert configuration.calibrations == {"agentic": model.encode()}
