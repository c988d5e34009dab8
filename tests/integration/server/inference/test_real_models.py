"""The official SDKs, through the router, on a real model."""

import json
import re
import time
from contextlib import closing
from http.client import HTTPConnection
from uuid import uuid4

import anthropic
import httpx
import openai
import pytest

from tests.support import sdks
from tests.support.manifests import decision, pool
from tests.support.router import PATHS, Router, eventually

pytestmark = pytest.mark.timeout(900)

QUESTION = "What is the capital of France?"
every_api = pytest.mark.parametrize("api", sdks.APIS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def router(real_model, tmp_path_factory):
    manifests = [
        # The stated window is too large, so that the model itself has to refuse a long prompt.
        pool("smol", real_model, model=real_model.name, contextLength=100_000),
        decision("all", "smol"),
    ]
    with closing(Router(tmp_path_factory.mktemp("router"), manifests)) as router:
        yield router


@pytest.fixture
def session():
    return uuid4().hex


@every_api
@streamed_or_not
def test_sdk_gets_the_answer_and_the_router_counts_its_tokens(router, session, api, stream):
    answer = sdks.ask(router.url, session, api, QUESTION, stream=stream)

    assert "Paris" in answer.text
    assert answer.headers["x-vsr-selected-model"] == "smol"
    trace = router.trace(answer)
    assert trace["prompt_tokens"] == answer.prompt_tokens > 0
    assert trace["completion_tokens"] == answer.completion_tokens > 0


@every_api
@streamed_or_not
def test_overflow_reaches_the_sdk_in_the_form_that_makes_agents_compact(
    router, real_model, session, api, stream
):
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)) as raised:
        sdks.ask(router.url, session, api, "a " * 3000, stream=stream)

    error = raised.value.response.json()["error"]
    assert error["code"] == "context_length_exceeded"
    found = re.fullmatch(r"prompt is too long: (\d+) tokens > (\d+) maximum", error["message"])
    assert int(found[1]) > int(found[2]) == real_model.context_length


@streamed_or_not
def test_hanging_up_stops_the_generation(router, real_model, stream):
    limit = 1900
    body = {"model": "auto", "stream": stream, "ignore_eos": True, "max_tokens": limit}
    body["messages"] = [{"role": "user", "content": QUESTION}]

    def slot():
        return httpx.get(real_model.url.removesuffix("v1") + "slots", timeout=60).json()[0]

    def generated():
        return slot()["next_token"][0]["n_decoded"]

    def has_stopped():
        # llama.cpp looks at its client only after a quiet second, and each question restarts that.
        time.sleep(2)
        return not slot()["is_processing"]

    with closing(HTTPConnection(router.url.removeprefix("http://"))) as connection:
        connection.request(
            "POST", PATHS["chat"], json.dumps(body), {"content-type": "application/json"}
        )
        eventually(lambda: slot()["is_processing"] and generated() > 0, seconds=120)

    eventually(has_stopped, seconds=120)
    assert generated() < limit / 2
