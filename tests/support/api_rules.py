"""What each provider documents about a request beyond its types. A broken rule is an assertion."""

import json
import re

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
IMAGE_STARTS = {"image/png": "iVBOR", "image/jpeg": "/9j/"}


def _parameters(schema):
    assert schema["type"] == "object"
    assert "properties" in schema
    assert not schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}


def _tools(tools, schema_field):
    names = [tool["name"] for tool in tools]
    assert len(set(names)) == len(names)
    assert all(map(NAME.fullmatch, names))
    for tool in tools:
        _parameters(tool[schema_field])
    return names


def _objects(schema):
    if schema.get("type") == "object":
        yield schema
    for inner in schema.get("properties", {}).values():
        yield from _objects(inner)


def _openai_tools(tools):
    for tool in tools:
        schema = tool["parameters"]
        assert all("items" in p for p in schema["properties"].values() if p.get("type") == "array")
        for part in _objects(schema) if tool.get("strict") else ():
            assert part.get("additionalProperties") is False
            assert set(part.get("required", ())) == set(part["properties"])


def anthropic(body):
    assert body["max_tokens"] >= 1
    assert not {"temperature", "top_p"} <= body.keys()
    assert all(sequence.strip() for sequence in body.get("stop_sequences", ()))
    names, choice = _tools(body.get("tools", ()), "input_schema"), body.get("tool_choice", {})
    assert not choice or (names and choice.get("name", names[0]) in names)
    if body.get("thinking", {}).get("type") == "adaptive":
        assert not body.keys() & {"temperature", "top_p", "top_k"}
        assert choice.get("type") not in ("any", "tool")
    enforced = [tool["input_schema"] for tool in body.get("tools", ()) if tool.get("strict")]
    enforced += filter(None, [body.get("output_config", {}).get("format", {}).get("schema")])
    assert all(o.get("additionalProperties") is False for s in enforced for o in _objects(s))
    assert json.dumps(body).count('"cache_control"') <= 4
    assert body["messages"][-1]["role"] == "user"
    open_calls, used = [], set()
    for message in body["messages"]:
        blocks = message["content"]
        assert blocks
        assert blocks[-1]["type"] != "thinking"
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        assert sorted(results) == sorted(open_calls)
        assert all(block["type"] == "tool_result" for block in blocks[: len(results)])
        open_calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for call_id in open_calls:
            assert re.fullmatch(r"[a-zA-Z0-9_-]+", call_id)
            assert call_id not in used
            used.add(call_id)
        for block in blocks:
            _anthropic_block(block)


def _anthropic_block(block):
    match block["type"]:
        case "text":
            assert block["text"].strip()
        case "image":
            assert block["source"]["data"].startswith(IMAGE_STARTS[block["source"]["media_type"]])
        case "document":
            assert block["source"]["media_type"] == "application/pdf"
        case "thinking":
            assert block["signature"].startswith("own")
        case "tool_use":
            assert NAME.fullmatch(block["name"])
            assert isinstance(block["input"], dict)
        case "tool_result":
            for inner in block["content"] if isinstance(block["content"], list) else ():
                _anthropic_block(inner)


def openai_responses(body):
    assert body.get("max_output_tokens", 16) >= 16
    assert len(body.get("prompt_cache_key", "")) <= 64
    _tools(body.get("tools", ()), "parameters")
    _openai_tools(body.get("tools", ()))
    items = body["input"]
    assert items
    calls = [item["call_id"] for item in items if item["type"] == "function_call"]
    outputs = [item["call_id"] for item in items if item["type"] == "function_call_output"]
    assert sorted(calls) == sorted(outputs) == sorted(set(calls))
    assert all(0 < len(call_id) <= 64 for call_id in calls)
    for item, following in zip(items, [*items[1:], {}], strict=True):
        assert NAME.fullmatch(item.get("name", "none"))
        if item["type"] == "reasoning":
            assert item["encrypted_content"].startswith("own")
            is_the_models = following.get("type") in ("reasoning", "function_call")
            assert is_the_models or following.get("role") == "assistant"


def chat(body, id_pattern=".+"):
    assert len(body.get("stop", ())) <= 4
    assert body.get("max_tokens", 1) >= 1
    names = _tools([tool["function"] for tool in body.get("tools", ())], "parameters")
    assert names or not body.keys() & {"tool_choice", "parallel_tool_calls"}
    open_calls = []
    for message in body["messages"]:
        if message["role"] == "tool":
            open_calls.remove(message["tool_call_id"])
            continue
        assert not open_calls
        for call in message.get("tool_calls", ()):
            open_calls.append(call["id"])
            assert re.fullmatch(id_pattern, call["id"])
            assert NAME.fullmatch(call["function"]["name"])
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
        for part in message["content"] if isinstance(message["content"], list) else ():
            assert "file" not in part or part["file"]["file_data"].startswith(
                "data:application/pdf"
            )
    assert not open_calls


def openai_chat(body):
    chat(body, ".{1,40}")
    _openai_tools([tool["function"] for tool in body.get("tools", ())])
    assert not body.keys() & {"max_tokens", "top_k"}


def mistral(body):
    chat(body, "[A-Za-z0-9]{9}")
    assert not body.keys() & {"max_completion_tokens", "stream_options", "reasoning_effort"}
    roles = " ".join(message["role"] for message in body["messages"])
    assert not re.search(r"tool user|(user|assistant|tool) system|(assistant|system)$", roles)
    for message in body["messages"]:
        assert message.keys() <= {"role", "content", "tool_calls", "tool_call_id"}
        assert message["role"] != "assistant" or message["content"] or "tool_calls" in message


def gemini(body):
    chat(body)
    assert body.get("reasoning_effort", "low") in ("low", "medium", "high")
    for message in body["messages"]:
        for call in message.get("tool_calls", ())[:1]:
            assert call["extra_content"]["google"]["thought_signature"]


def deepseek(body):
    chat(body)
    assert "max_completion_tokens" not in body
    for message in body["messages"]:
        assert message["role"] != "developer"
        assert message["role"] != "assistant" or message["reasoning_content"]
