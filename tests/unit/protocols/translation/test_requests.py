import json

import pytest

from saar_router.protocols.errors import ApiError
from saar_router.protocols.translation import Translation
from saar_router.resources.pool import Api
from tests.support.translating import CROSSINGS, QUESTION, sent, translation

PNG = "data:image/png;base64,AAAA"
PDF = "data:application/pdf;base64,JVBE"
SCHEMA = {"type": "object", "properties": {"z": {"type": "string"}, "a": {"type": "integer"}}}
IMAGES = {
    "chat": {"type": "image_url", "image_url": {"url": PNG}},
    "messages": {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"},
    },
    "responses": {"type": "input_image", "image_url": PNG, "detail": "auto"},
}
FILES = {
    "chat": {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF}},
    "messages": {
        "type": "document",
        "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBE"},
        "title": "a.pdf",
    },
    "responses": {"type": "input_file", "filename": "a.pdf", "file_data": PDF},
}
FUNCTION = {"name": "look", "description": "Looks.", "parameters": SCHEMA, "strict": True}
FORMAT = {"name": "output", "schema": SCHEMA}
SETTINGS = {
    "chat": {
        "tools": [{"type": "function", "function": FUNCTION}],
        "tool_choice": {"type": "function", "function": {"name": "look"}},
        "parallel_tool_calls": False,
        "response_format": {"type": "json_schema", "json_schema": FORMAT},
        "max_tokens": 64,
        "reasoning_effort": "high",
    },
    "messages": {
        "tools": [
            {"name": "look", "description": "Looks.", "input_schema": SCHEMA, "strict": True}
        ],
        "tool_choice": {"type": "tool", "name": "look", "disable_parallel_tool_use": True},
        "output_config": {"effort": "high", "format": {"type": "json_schema", "schema": SCHEMA}},
        "max_tokens": 64,
    },
    "responses": {
        "tools": [{"type": "function", **FUNCTION}],
        "tool_choice": {"type": "function", "name": "look"},
        "parallel_tool_calls": False,
        "text": {"format": {"type": "json_schema", **FORMAT, "strict": False}},
        "max_output_tokens": 64,
        "reasoning": {"effort": "high"},
    },
}


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "look", "input": {}}


def chat_call(call_id, arguments="{}"):
    return {"id": call_id, "type": "function", "function": {"name": "look", "arguments": arguments}}


@pytest.mark.parametrize(("client", "pool"), CROSSINGS)
def test_settings_arrive_in_the_pools_spelling(client, pool):
    shared = {
        "temperature": 0,
        "top_p": 0.5,
        "cache_salt": "tenant",
        "chat_template_kwargs": {"a": 1},
    }
    body = sent(client, pool, **SETTINGS[client], **shared, invented=1)
    if (client, pool) == ("responses", "chat"):
        assert body["response_format"]["json_schema"].pop("strict") is False
    expected = SETTINGS[pool] | shared | {"model": "served"}
    assert {name: body[name] for name in expected} == expected
    assert "invented" not in body
    assert json.dumps(SCHEMA) in json.dumps(body), "the order of a schema's properties matters"


@pytest.mark.parametrize(("client", "pool"), CROSSINGS)
@pytest.mark.parametrize("parts", [IMAGES, FILES])
def test_images_and_files_stay_what_they_are(client, pool, parts):
    body = sent(client, pool, {"role": "user", "content": [parts[client]]})
    assert body.get("messages", body.get("input"))[0]["content"] == [parts[pool]]


def test_an_image_in_a_tool_result_follows_all_tool_messages():
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": [IMAGES["messages"]]},
        {"type": "tool_result", "tool_use_id": "b", "content": "No such file", "is_error": True},
    ]
    history = (
        {"role": "assistant", "content": [use("a"), use("b")]},
        {"role": "user", "content": results},
    )
    _, first, second, attached = sent("messages", "chat", *history)["messages"]
    assert (first["tool_call_id"], second["tool_call_id"]) == ("a", "b")
    assert second["content"] == "The tool failed:\n\nNo such file"
    assert attached["role"] == "user"
    assert attached["content"][1] == IMAGES["chat"]
    assert sent("messages", "responses", *history)["input"][2]["output"] == [IMAGES["responses"]]


@pytest.mark.parametrize("pool", ["chat", "responses"])
def test_claude_codes_billing_line_and_block_shapes_do_not_change_the_prompt(pool):
    line = "x-anthropic-billing-header: cc_version=2.1; cch={};"
    text = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    as_blocks = translation(
        "messages",
        pool,
        {"role": "user", "content": [{"type": "text", "text": "Hello"}]},
        system=[{"type": "text", "text": line.format(1)}, text],
    )
    as_strings = translation("messages", pool, system=line.format(2) + "\nBe brief.")
    assert as_blocks.request == as_strings.request
    assert as_blocks.request == translation("messages", pool, system="Be brief.").request


LATE_SYSTEM_TEXT = [
    {"role": "developer", "content": "First."},
    QUESTION,
    {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"},
    {"role": "developer", "content": "Later."},
    {"type": "function_call_output", "call_id": "a", "output": "Seen."},
]
REMINDER = "<system-reminder>\nLater.\n</system-reminder>"


def test_late_system_text_keeps_its_place_but_never_parts_a_call_from_its_result():
    assert sent("responses", "chat", *LATE_SYSTEM_TEXT, instructions="Rules.")["messages"] == [
        {"role": "system", "content": "Rules.\n\nFirst."},
        QUESTION,
        {"role": "assistant", "content": None, "tool_calls": [chat_call("a")]},
        {"role": "tool", "tool_call_id": "a", "content": "Seen."},
        {"role": "system", "content": "Later."},
    ]


def test_late_system_text_becomes_user_text_where_the_pool_needs_that():
    body = sent("responses", "messages", *LATE_SYSTEM_TEXT)
    assert body["system"] == "First."
    assert [block.get("text") for block in body["messages"][-1]["content"]] == [None, REMINDER]
    late = {"role": "system", "content": "Later."}
    body = sent("messages", "chat", QUESTION, late, settings={"system_first_only": True})
    assert body["messages"] == [{"role": "user", "content": f"Hello\n\n{REMINDER}"}]


def test_a_pool_can_omit_a_field_that_its_model_refuses():
    settings = {"omit_fields": ["reasoning_effort"]}
    body = sent("messages", "chat", settings=settings, **SETTINGS["messages"])
    assert "reasoning_effort" not in body
    assert body["max_tokens"] == 64


def test_a_messages_pool_gets_plain_unique_ids_and_no_blank_text():
    step = [
        {
            "role": "assistant",
            "content": "\n",
            "tool_calls": [chat_call("functions.look:0", "{oops")],
        },
        {"role": "tool", "tool_call_id": "functions.look:0", "content": ""},
    ]
    blocks = [m["content"] for m in sent("chat", "messages", *step, *step)["messages"]]
    [first], [first_result], [second], [second_result] = blocks
    assert (
        first["id"] == first_result["tool_use_id"] != second["id"] == second_result["tool_use_id"]
    )
    assert first["id"].replace("_", "").isalnum()
    assert first["input"] == {"invalid_arguments": "{oops"}


def test_tool_settings_without_tools_are_left_out():
    body = sent("responses", "chat", tools=[], tool_choice="auto", parallel_tool_calls=False)
    assert body == {"model": "served", "messages": [QUESTION]}


def test_allowed_tools_narrow_the_offer():
    offered = [{"type": "function", "name": name} for name in "ab"]
    choice = {"type": "allowed_tools", "mode": "required", "tools": offered[1:]}
    body = sent("responses", "messages", tools=offered, tool_choice=choice)
    assert body["tools"] == [{"name": "b", "input_schema": {"type": "object", "properties": {}}}]
    assert body["tool_choice"] == {"type": "any"}


def test_web_search_beside_the_clients_own_tools_is_dropped_with_its_records():
    tools = [{"type": "web_search"}, {"type": "function", "name": "look"}]
    body = sent("responses", "chat", QUESTION, {"type": "web_search_call", "id": "ws"}, tools=tools)
    assert [tool["function"]["name"] for tool in body["tools"]] == ["look"]
    assert body["messages"] == [QUESTION]


@pytest.mark.parametrize(
    ("thinking", "effort"),
    [
        ({"type": "disabled"}, "none"),
        ({"type": "adaptive"}, None),
        ({"type": "enabled", "budget_tokens": 1024}, "low"),
        ({"type": "enabled", "budget_tokens": 31999}, "high"),
    ],
)
def test_thinking_becomes_an_effort(thinking, effort):
    assert sent("messages", "chat", thinking=thinking).get("reasoning_effort") == effort


def test_a_wish_for_a_summary_of_the_reasoning_reaches_the_pool():
    body = sent("responses", "messages", reasoning={"effort": "low", "summary": "auto"})
    assert body["thinking"] == {"type": "adaptive", "display": "summarized"}
    body = sent("messages", "responses", thinking={"type": "adaptive"})
    assert body["reasoning"] == {"summary": "auto"}


def test_tools_and_effort_are_those_in_effect_at_the_end_of_the_conversation():
    def change(kind, name):
        return {"type": f"tool_{kind}", "tool": {"type": "tool_reference", "name": name}}

    defined = {"type": "tool_definition", "definition": {"name": "c", "input_schema": SCHEMA}}
    changes = [
        *(change("removal", "a"), change("removal", "b"), change("addition", "a")),
        {"type": "tool_addition", "tool": defined},
    ]
    body = sent(
        *("messages", "chat", QUESTION),
        {"role": "system", "content": changes, "output_config": {"effort": "low"}},
        tools=[{"name": "a"}, {"name": "b"}],
        output_config={"effort": "high"},
    )
    assert [tool["function"]["name"] for tool in body["tools"]] == ["a", "c"]
    assert (body["messages"], body["reasoning_effort"]) == ([QUESTION], "low")


def user(part):
    return [{"role": "user", "content": [part]}]


@pytest.mark.parametrize(
    ("client", "pool", "fields", "named"),
    [
        ("chat", "messages", {"n": 2}, "`n`"),
        ("chat", "messages", {"logprobs": True}, "logprobs"),
        ("chat", "messages", {"temperature": 1.5}, "temperature"),
        ("chat", "messages", {"web_search_options": {}}, "web_search_options"),
        ("chat", "messages", {"response_format": {"type": "json_object"}}, "json_object"),
        ("chat", "messages", {"messages": user({"type": "input_audio"})}, "input_audio"),
        ("chat", "messages", {"moderation": {"model": "omni"}}, "moderation"),
        ("responses", "chat", {"moderation": {"model": "omni"}}, "moderation"),
        ("responses", "chat", {"structured_outputs": {"regex": "a+"}}, "structured_outputs"),
        ("messages", "chat", {"inference_geo": "us"}, "inference_geo"),
        ("chat", "responses", {"stop": "END" * 100}, "stop"),
        ("messages", "chat", {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "bash_2025"),
        ("messages", "chat", {"mcp_servers": [{"type": "url"}]}, "mcp_servers"),
        ("messages", "chat", {"messages": user({"type": "container_upload"})}, "container_upload"),
        ("responses", "chat", {"tools": [{"type": "web_search"}]}, "web_search"),
        ("responses", "chat", {"tools": [{"type": "file_search"}]}, "file_search"),
        ("responses", "chat", {"tool_choice": {"type": "web_search"}}, "web_search"),
        ("responses", "chat", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("responses", "chat", {"input": [{"id": "msg_1"}]}, "item_reference"),
        ("responses", "chat", {"input": [{"type": "compaction"}]}, "compaction"),
        ("responses", "chat", {"input": user({"type": "input_image", "file_id": "f"})}, "file_id"),
        ("responses", "chat", {"input": user({"type": "input_video"})}, "input[0].content[0]"),
    ],
)
def test_what_cannot_be_carried_is_refused_by_name(client, pool, fields, named):
    with pytest.raises(ApiError) as refusal:
        translation(client, pool, **fields)
    assert (refusal.value.status, refusal.value.code) == (400, "untranslatable")
    assert named in refusal.value.message


@pytest.mark.parametrize(
    "body",
    [
        b"[]",
        b'{"messages": [{"role": "user", "content": 7}]}',
        b'{"messages": [{"role": "user", "content": "\xff"}]}',
        b'{"messages": [], "x": ' + b"[" * 100_000,
    ],
    ids=["no object", "wrong type", "no UTF-8", "too deep"],
)
def test_a_malformed_request_is_the_clients_fault(body):
    with pytest.raises(ApiError) as refusal:
        Translation(body, Api.MESSAGES, Api.CHAT, "served")
    assert refusal.value.status == 400
