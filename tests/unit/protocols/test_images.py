"""Images are seen wherever they stand, and a pool without sight gets a note for each."""

import json

import pytest

from saar_router.protocols.passage import Passage
from saar_router.protocols.requests import parse_request
from saar_router.protocols.requests._images import IMAGE_NOTE
from saar_router.resources.pool import Api
from tests.unit.protocols.passing import body_for, pool_speaking

PIXELS = "iVBORw0K" * 5000
URL = f"data:image/png;base64,{PIXELS}"
CHAT_IMAGE = {"type": "image_url", "image_url": {"url": URL}}
INPUT_IMAGE = {"type": "input_image", "image_url": URL}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}}
TEXT = {"type": "text", "text": "Look"}
DOCUMENT = {"type": "document", "source": {"type": "content", "content": [TEXT, IMAGE]}}
FUNCTION = {"name": "look", "arguments": "{}"}


def user(*parts):
    return {"role": "user", "content": list(parts)}


def tool_result(*parts, before=()):
    use = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": list(parts)}
    return [user(TEXT), {"role": "assistant", "content": [*before, use]}, user(result)]


def call_output(kind, output):
    call = {"type": kind, "call_id": "a", **FUNCTION}
    return [user(TEXT), call, {"type": f"{kind}_output", "call_id": "a", "output": output}]


TRANSLATABLE = {
    "chat user": (Api.CHAT, [user(TEXT, CHAT_IMAGE)]),
    "chat tool": (
        Api.CHAT,
        [
            user(TEXT),
            {"role": "assistant", "tool_calls": [{"id": "a", "function": FUNCTION}]},
            {"role": "tool", "tool_call_id": "a", "content": [CHAT_IMAGE]},
        ],
    ),
    "chat without a type": (Api.CHAT, [user(TEXT, {"image_url": URL})]),
    "responses user": (Api.RESPONSES, [user(TEXT, INPUT_IMAGE)]),
    "responses file id": (Api.RESPONSES, [user(TEXT, {"type": "input_image", "file_id": "f"})]),
    "function output": (Api.RESPONSES, call_output("function_call", [INPUT_IMAGE])),
    "custom output": (Api.RESPONSES, call_output("custom_tool_call", [TEXT, INPUT_IMAGE])),
    "generated": (
        Api.RESPONSES,
        [user(TEXT), {"type": "image_generation_call", "id": "i", "result": PIXELS}, user(TEXT)],
    ),
    "messages user": (Api.MESSAGES, [user(IMAGE, TEXT)]),
    "tool result": (Api.MESSAGES, tool_result(TEXT, IMAGE)),
    "document": (Api.MESSAGES, [user(DOCUMENT)]),
    "document in a tool result": (Api.MESSAGES, tool_result(DOCUMENT)),
}
FETCHED = {"type": "web_fetch_result", "content": DOCUMENT}
NATIVE = {
    "screenshot": (
        Api.RESPONSES,
        call_output("computer_call", {"type": "computer_screenshot", "image_url": URL}),
    ),
    "fetched": (
        Api.MESSAGES,
        tool_result(TEXT, before=[{"type": "web_fetch_tool_result", "content": FETCHED}]),
    ),
}
PLACES = TRANSLATABLE | NATIVE


def sent_to(spoken, client, history, *, images=False, **options):
    pool = pool_speaking(spoken, supports={"images": images})
    passage = Passage(parse_request(client, body_for(client, history)), pool, **options)
    return passage.take_body(), passage.dropped_images


@pytest.mark.parametrize("place", PLACES)
def test_an_image_is_seen_and_its_bytes_do_not_count_as_text(place):
    client, history = PLACES[place]
    request = parse_request(client, body_for(client, history))
    assert request.size.has_images
    assert 1000 <= request.context_tokens < 1200


@pytest.mark.parametrize(
    ("place", "spoken"),
    [(place, api) for place in TRANSLATABLE for api in Api]
    + [(place, api) for place, (api, _) in NATIVE.items()],
)
def test_a_pool_without_sight_gets_the_same_note_on_every_turn(place, spoken):
    client, history = PLACES[place]
    first, dropped = sent_to(spoken, client, history)
    later, _ = sent_to(
        spoken, client, [*history, {"role": "assistant", "content": "Hm"}, user(TEXT)]
    )

    assert dropped
    assert (first.count(IMAGE_NOTE.encode()), first.count(b"iVBOR")) == (1, 0)
    assert b"Look" in first
    name = "input" if spoken is Api.RESPONSES else "messages"
    entries = json.loads(first)[name]
    assert json.dumps(json.loads(later)[name][: len(entries)]) == json.dumps(entries)


@pytest.mark.parametrize("place", PLACES)
def test_a_pool_that_sees_gets_the_image(place):
    client, history = PLACES[place]
    body, dropped = sent_to(client, client, history, images=True)
    assert not dropped
    assert json.loads(body) == json.loads(body_for(client, history)) | {"model": "p-model"}


def test_the_note_keeps_the_images_place_and_cache_mark_and_the_rest_keeps_its_bytes():
    mark = {"cache_control": {"type": "ephemeral"}}
    history = tool_result(TEXT, IMAGE | mark, TEXT)
    body, _ = sent_to(Api.MESSAGES, Api.MESSAGES, history)
    note = {"type": "text", "text": IMAGE_NOTE}
    assert json.loads(body)["messages"] == tool_result(TEXT, note | mark, TEXT)
    assert json.dumps(history[1]).encode() in body


def test_foreign_reasoning_and_images_go_in_one_request():
    thinking = {"type": "thinking", "thinking": "hm", "signature": "signed"}
    history = tool_result(IMAGE, before=[thinking])
    until = parse_request(Api.MESSAGES, body_for(Api.MESSAGES, history)).last_reasoning
    body, _ = sent_to(Api.MESSAGES, Api.MESSAGES, history, foreign_until=until)
    assert json.loads(body)["messages"] == tool_result({"type": "text", "text": IMAGE_NOTE})


def test_a_calls_arguments_are_no_image():
    use = {"type": "tool_use", "id": "b", "name": "draw", "input": {"content": [IMAGE]}}
    assert not sent_to(Api.MESSAGES, Api.MESSAGES, tool_result(TEXT, before=[use]))[1]
    body, _ = sent_to(Api.MESSAGES, Api.MESSAGES, tool_result(IMAGE, before=[use]))
    assert json.loads(body)["messages"][1]["content"][0] == use


def test_a_document_that_is_text_counts_as_text():
    text = "The tide came in. " * 4000
    document = {"type": "document", "source": {"type": "text", "data": text}}
    for history in ([user(document)], tool_result(document)):
        request = parse_request(Api.MESSAGES, body_for(Api.MESSAGES, history))
        assert request.context_tokens == pytest.approx(len(text) / 4, rel=0.01)
