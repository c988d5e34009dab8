"""What a pool supports and the effort that a request states steer it, on all three APIs."""

import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from saar_router.protocols.requests._images import IMAGE_NOTE
from tests.support.backend import Backend, failure
from tests.support.manifests import decision, pool
from tests.support.router import PATHS, Router, route_of

PIXELS = "iVBORw0KGgo="
URL = f"data:image/png;base64,{PIXELS}"
IMAGES = {
    "chat": {"type": "image_url", "image_url": {"url": URL}},
    "responses": {"type": "input_image", "image_url": URL},
    "messages": {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": PIXELS},
    },
}
TOOLS = {
    "chat": {"type": "function", "function": {"name": "look", "parameters": {}}},
    "responses": {"type": "function", "name": "look", "parameters": {}},
    "messages": {"name": "look", "input_schema": {"type": "object"}},
}
WORDS = {"role": "user", "content": "And now?"}
REPLY = {"role": "assistant", "content": "A cat."}
STATIC = {"selector": {"type": "Static"}, "session": {"policy": "UserTurn"}}

pytestmark = pytest.mark.parametrize("api", PATHS)


def picture(api):
    return {"role": "user", "content": [IMAGES[api]]}


def screenshot_loop(api):
    function = {"name": "look", "arguments": "{}"}
    return {
        "chat": [
            WORDS,
            {"role": "assistant", "tool_calls": [{"id": "a", "function": function}]},
            {"role": "tool", "tool_call_id": "a", "content": "See below."},
            picture(api),
        ],
        "responses": [
            WORDS,
            {"type": "function_call", "call_id": "a", **function},
            {"type": "function_call_output", "call_id": "a", "output": [IMAGES[api]]},
        ],
        "messages": [
            WORDS,
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "a", "name": "look", "input": {}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "a", "content": [IMAGES[api]]}],
            },
        ],
    }[api]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with closing(Backend()) as plain, closing(Backend()) as able:
        thinks = {"priority": 1, "matches": [{"reasoningEffort": ["xhigh", "max"]}]}
        manifests = [
            pool("plain", plain, supports={"images": False, "tools": False}),
            pool("blind", plain, supports={"images": False}),
            pool("able", able),
            *(pool(f"failing-{api}", able) for api in PATHS),
            decision("usual", "plain", "able", **STATIC),
            decision("thinking", "able", **thinks, **STATIC),
            decision("unseeing", "blind", models=["unseeing"], **STATIC),
            *(decision(api, "blind", f"failing-{api}", models=[api], **STATIC) for api in PATHS),
        ]
        with closing(Router(tmp_path_factory.mktemp("supports"), manifests)) as router:
            yield SimpleNamespace(router=router, plain=plain, able=able)


@pytest.fixture
def ask(running, api):
    running.plain.reset()
    running.able.reset()

    def send(model, *history, **fields):
        limit = {"max_tokens": 10} if api == "messages" else {}
        body = {"model": model, "input" if api == "responses" else "messages": history}
        return running.router.http.post(PATHS[api], json=body | limit | fields)

    return send


def assert_served_with_notes(running, response):
    assert (response.status_code, route_of(response)[0]) == (200, "blind")
    sent = running.plain.seen[-1].raw.decode()
    assert IMAGE_NOTE in sent
    assert PIXELS not in sent
    query = {"id": response.headers["x-vsr-replay-id"]}
    [turn] = running.router.http.get("/v1/routing/timeline", params=query).json()["turns"]
    assert turn["dropped_images"]
    assert "blind cannot see, so it got a note in the place of each image." in turn["why"]


def test_tools_go_only_to_a_pool_that_takes_them(ask, api):
    assert route_of(ask("auto", WORDS))[0] == "plain"
    assert route_of(ask("auto", WORDS, tools=[TOOLS[api]]))[0] == "able"
    refused = ask("plain", WORDS, tools=[TOOLS[api]])
    assert refused.status_code == 400
    assert "takes no tools" in refused.json()["error"]["message"]


def test_an_image_of_any_age_goes_to_the_pool_that_sees(ask, api, running):
    for history in ([picture(api)], [picture(api), REPLY, WORDS], screenshot_loop(api)):
        assert route_of(ask("auto", *history))[0] == "able"
        assert PIXELS in running.able.seen[-1].raw.decode()


@pytest.mark.parametrize("model", ["unseeing", "blind"])
def test_a_new_image_that_no_pool_can_see_is_refused(ask, api, running, model):
    for history in ([picture(api)], [WORDS, REPLY, picture(api)]):
        refused = ask(model, *history)
        assert refused.status_code == 400
        assert "takes no images" in refused.json()["error"]["message"]
    assert running.plain.seen == []


@pytest.mark.parametrize("model", ["unseeing", "blind"])
def test_any_other_image_that_no_pool_can_see_becomes_a_note(ask, api, running, model):
    after_a_refusal = [picture(api), WORDS]
    loop = screenshot_loop(api)
    for history in ([picture(api), REPLY, WORDS], after_a_refusal, loop, [*loop, REPLY, WORDS]):
        assert_served_with_notes(running, ask(model, *history))


def test_while_the_pool_that_sees_is_down_only_a_new_image_waits_for_it(ask, api, running):
    running.able.default = lambda seen: failure(503)

    assert ask(api, picture(api)).status_code == 503
    assert_served_with_notes(running, ask(api, picture(api), REPLY, WORDS))


@pytest.mark.parametrize(("effort", "wanted"), [("max", "able"), ("high", "plain")])
def test_a_stated_effort_chooses_the_decision(ask, api, running, effort, wanted):
    stated = {
        "chat": {"reasoning_effort": effort},
        "responses": {"reasoning": {"effort": effort}},
        "messages": {"output_config": {"effort": effort}},
    }[api]

    assert route_of(ask("auto", WORDS, **stated))[0] == wanted
    assert stated.items() <= json.loads(getattr(running, wanted).seen[-1].raw).items()
