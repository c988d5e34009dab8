"""The router's own log, and the trace context."""

import json

import pytest

from tests.support.agent import Agent
from tests.support.backend import failure
from tests.support.manifests import decision, pool

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_trace_context_reaches_the_pool_and_the_trace(pair, api):
    headers = {"traceparent": TRACEPARENT, "tracestate": "vendor=1"}
    response = Agent(pair.router, api, headers=headers).say("hi", 0.1)

    assert headers.items() <= pair.small.seen[0].headers.items()
    assert pair.router.trace(response)["traceparent"] == TRACEPARENT


def test_a_trace_keeps_no_other_text_from_that_header(pair):
    response = Agent(pair.router, headers={"traceparent": "private words"}).say("hi")

    assert pair.router.trace(response)["traceparent"] == ""


def test_a_json_line_names_the_turn_that_caused_it(new_backend, new_router):
    backend = new_backend()
    manifests = [pool("p", backend), decision("d", "p")]
    router = new_router(manifests, "--retries", 0, env={"SAAR_LOG_FORMAT": "JSON"})
    backend.will(failure(400), failure(500, "a private word"))
    Agent(router).say("the client's own fault")
    response = Agent(router, headers={"traceparent": TRACEPARENT}).say("a private word")
    router.reload([*manifests, decision("other", "p", models=["other"])])

    lines = [json.loads(line) for line in router.log.splitlines()]

    (line,) = [line for line in lines if "replay_id" in line]
    assert line["replay_id"] == response.headers["x-vsr-replay-id"]
    assert (line["version"], line["level"], line["traceparent"]) == (1, "warning", TRACEPARENT)
    assert "pool=p" in line["message"]
    assert "private" not in router.log


def test_a_text_line_names_its_turn_too(new_backend, new_router):
    backend = new_backend()
    backend.default = failure(500)
    router = new_router([pool("p", backend), decision("d", "p")])
    response = Agent(router).say("hi")

    assert f"reason=new_session replay_id={response.headers['x-vsr-replay-id']}\n" in router.log
