"""What `saar import` prints validates, and a real router then routes as the source describes."""

import json
import os
import subprocess

import pytest
import yaml

from tests.support.agent import Agent
from tests.support.importing import SAMPLES
from tests.support.replies import Answer
from tests.support.router import SAAR, route_of

KEYS = {"KEY_ACME_LARGE_V2": "large-key", "HOSTED_KEY": "hosted-key"}


@pytest.fixture
def serve_imported(new_backend, new_router, tmp_path):
    def start(name):
        first, second = new_backend(), new_backend()
        text = (SAMPLES / name).read_text(encoding="utf-8")
        source, manifests = tmp_path / name, tmp_path / "imported.yaml"
        text = text.replace(":8001", f":{first.port}").replace(":8002", f":{second.port}")
        source.write_text(text, encoding="utf-8")
        manifests.write_bytes(subprocess.check_output([SAAR, "import", source]))
        subprocess.run([SAAR, "validate", "-f", manifests], check=True, env=os.environ | KEYS)
        router = new_router(list(yaml.safe_load_all(manifests.read_bytes())), env=KEYS)
        return router, first, second

    return start


def pool_of(response):
    assert response.status_code == 200, response.text
    return route_of(response)[0]


def test_a_semantic_router_configuration_routes_as_it_describes(serve_imported):
    router, small, large = serve_imported("semantic-router.yaml")
    expected = [
        ("hello", "default", "small"),
        ("Production is DOWN", "real-outage", "acme-large-v2"),
        ("production is fine", "default", "small"),
        ("DRILL: production is down", "default", "small"),
        ("production is down, not a drill", "real-outage", "acme-large-v2"),
        ("is a contract binding in law?", "default", "small"),
        ("请重构这个函数", "heavy", "acme-large-v2"),
        ("word " * 4000, "heavy", "acme-large-v2"),
    ]
    agent = Agent(router, model="MoM")
    for text, decision, pool in expected:
        response = agent.say(text)
        assert (response.headers["x-vsr-selected-decision"], pool_of(response)) == (decision, pool)

    assert pool_of(Agent(router, model="Acme/Large_V2").say("hello")) == "acme-large-v2"
    assert {seen.body["model"] for seen in small.seen} == {"Qwen/Qwen3-8B"}
    assert {(seen.body["model"], seen.headers["authorization"]) for seen in large.seen} == {
        ("Acme/Large_V2", "Bearer large-key")
    }


def test_a_switchyard_deployment_routes_as_it_describes(serve_imported):
    router, local, hosted = serve_imported("switchyard.toml")
    verdicts = []
    local.default = lambda seen: (
        Answer(text=json.dumps({"choice": verdicts.pop(0)}))
        if seen.body["model"] == "acme-judge"
        else Answer()
    )

    assert pool_of(Agent(router, model="agent").say("plan it")) == "strong"
    assert hosted.seen[-1].path == "/v1/chat/completions"
    assert hosted.seen[-1].headers["authorization"] == "Bearer hosted-key"
    child = {"x-claude-code-session-id": "s", "x-claude-code-agent-id": "child"}
    assert pool_of(Agent(router, model="agent", headers=child).say("search it")) == "weak"
    assert {pool_of(Agent(router, model="team/split").say("hi")) for _ in range(8)} == {"strong"}
    assert Agent(router, model="smoke").say("hi").status_code == 404

    verdicts[:] = ["weak", "strong"]
    judged = Agent(router, model="judged", session=False)
    assert [pool_of(judged.say(text)) for text in ("easy", "now hard")] == ["weak", "weak"]
    assert verdicts == ["strong"]
    verdicts[:] = ["nonsense"]
    assert pool_of(Agent(router, model="judged").say("unclear")) == "strong"

    verdicts[:] = ["escalate"] * 3
    rescued = Agent(router, model="rescue")
    assert [pool_of(rescued.say("wrong")) for _ in range(4)] == ["weak", "weak", "strong", "strong"]

    local.default = hosted.default = lambda seen: Answer(calls=["call_1"])
    staged = Agent(router, model="staged")
    assert pool_of(staged.say("fix the build")) == "weak"
    failures = [pool_of(staged.answer_tools(output="Error: exit code 1")) for _ in range(5)]
    assert failures[-1] == "strong"
