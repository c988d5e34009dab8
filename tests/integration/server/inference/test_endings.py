"""However a turn ends, it is traced, priced, and lets go of its session."""

import sys

import pytest

from tests.support.agent import Agent
from tests.support.backend import CUT, Raw
from tests.support.manifests import decision, pool
from tests.support.replies import Answer
from tests.support.router import eventually, route_of

PROMPT = "word " * 4000
EVENTS = Answer("some text " * 40).events("chat", "m", usage=False)

# The real command, with a fault in the step that `FAULT` names.
FAULTY_SAAR = f"""#!{sys.executable}
import os, pkgutil
from saar_router.cli.main import app

owner, name = os.environ["FAULT"].rsplit(".", 1)
owner = pkgutil.resolve_name(owner)
step, calls = getattr(owner, name), []

def fail_once(*args):
    calls.append(name)
    return 1 / 0 if len(calls) == 1 else step(*args)

setattr(owner, name, fail_once)
app()
"""


@pytest.mark.parametrize("pieces", [EVENTS, [*EVENTS[:-2], 0.05, CUT]], ids=["no usage", "broken"])
def test_a_stream_without_usage_is_charged_by_a_marked_estimate(pair, pieces):
    pair.large.will(Raw(pieces))
    trace = pair.router.trace(Agent(pair.router, stream=True).say(PROMPT, 1))
    assert trace["usage_estimated"]
    assert trace["prompt_tokens"] == pytest.approx(5000, rel=0.02)
    assert trace["completion_tokens"] > 0
    assert trace["cost"] == pytest.approx(0.05, rel=0.1)


def test_a_stream_that_its_client_abandons_is_not_free(pair):
    pair.large.will(Raw([*EVENTS[:2], 30]))
    request = Agent(pair.router, stream=True).request([{"role": "user", "content": PROMPT}], 1)
    response = pair.router.http.send(request, stream=True)
    response.close()
    path = f"/v1/router_replay/{response.headers['x-vsr-replay-id']}"
    eventually(lambda: pair.router.http.get(path).is_success)
    trace = pair.router.trace(response)
    assert (trace["status"], trace["usage_estimated"]) == (499, True)
    assert trace["cost"] == pytest.approx(0.05, rel=0.1)


def test_reported_usage_is_not_marked(pair):
    assert not pair.router.trace(Agent(pair.router, stream=True).say("hi"))["usage_estimated"]


@pytest.mark.parametrize(
    "step",
    ["saar_router.protocols.passage:Passage.whole", "saar_router.server._inference.routing.decide"],
)
def test_a_fault_in_the_router_is_traced_and_frees_the_session(
    tmp_path, new_backend, new_router, step
):
    program, backend = tmp_path / "saar", new_backend()
    program.write_text(FAULTY_SAAR)
    program.chmod(0o755)
    pools = pool("small", backend, quality=0.1), pool("large", backend, quality=0.9)
    sticky = decision("d", "small", "large", session={"policy": "Sticky"})
    agent = Agent(router := new_router([*pools, sticky], program=program, env={"FAULT": step}))
    failed = agent.say("hi", 0)
    assert (failed.status_code, router.trace(failed)["error"]) == (500, "internal_error")
    assert router.http.get("/v1/stats").json()["total"]["errors"] == 1
    assert route_of(agent.say("hi", 1)) == ("large", "new_session")
