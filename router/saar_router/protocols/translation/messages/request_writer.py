"""Writes a Messages request."""

from collections.abc import Collection

from saar_router.protocols._call_ids import CallIds
from saar_router.protocols.translation import form
from saar_router.protocols.translation._attachments import IMAGE_STARTS, PDF, image_type
from saar_router.protocols.translation.tools import arguments_object, portable
from saar_router.protocols.translation.transcript import (
    late_system_text_as_user,
    split_instructions,
)
from saar_router.protocols.translation.wire import Json, present, untranslatable

DEFAULT_MAX_TOKENS = 8192
_NO_WORDS = "(empty)"


def write_request(request: form.Request) -> Json:
    if request.options.get("temperature", 0) > 1:
        raise untranslatable("a `temperature` above 1", "temperature")
    # Only some models take a system message in the history, and only in some places.
    instructions, turns = split_instructions(late_system_text_as_user(request.turns))
    body = present(
        system=instructions or None,
        messages=_messages(turns),
        max_tokens=request.max_tokens or DEFAULT_MAX_TOKENS,
        stop_sequences=request.stop or None,
        thinking=_thinking(request),
        output_config=_output_config(request) or None,
        stream=request.stream or None,
    )
    if request.tools:
        tools = [_tool(tool) for tool in request.tools]
        body |= present(tools=tools, tool_choice=_tool_choice(request))
    return body


def _messages(turns: list[form.Message | form.Step]) -> list[Json]:
    messages: list[Json] = []
    ids = CallIds(portable)

    def add(role: str, blocks: list[Json]) -> None:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})

    for turn in turns:
        if isinstance(turn, form.Step):
            ids.next_step()
            add("assistant", [made for block in turn.blocks if (made := _block(block, ids))])
            add("user", [_result(result, ids) for result in turn.results])
        else:
            blocks = _content(turn.content)
            # Blank text is refused, and without the message the model would go on with its own.
            if not (blocks or (messages and messages[-1]["role"] == "user")):
                blocks = [{"type": "text", "text": _NO_WORDS}]
            add("user", blocks)
    if not messages:
        add("user", [{"type": "text", "text": _NO_WORDS}])
    if messages[-1]["role"] == "assistant" and "text" in (last := messages[-1]["content"][-1]):
        last["text"] = last["text"].rstrip()  # Text to be continued may not end in white space.
    return messages


def _block(block: form.Block, ids: CallIds) -> Json | None:
    match block:
        case form.ToolCall(call_id, name, arguments):
            call = {"type": "tool_use", "id": block._issued_as or ids.of_call(call_id)}
            return call | {"name": name, "input": arguments_object(arguments)}
        case form.Reasoning(text, seal):
            if seal is None:
                return None
            if seal.field == "redacted_thinking":
                return {"type": "redacted_thinking", "data": seal.secret}
            return {"type": "thinking", "thinking": text, "signature": seal.secret}
        case form.Text(text) | form.Refusal(text):
            return _part(form.Text(text))


def _result(result: form.ToolResult, ids: CallIds) -> Json:
    return present(
        type="tool_result",
        tool_use_id=result._issued_as or ids.of_result(result.call_id),
        content=_content(result.content) or "",
        is_error=result.failed or None,
    )


def _content(content: list[form.Content]) -> list[Json]:
    return [made for part in content if (made := _part(part))]


def _part(part: form.Content) -> Json | None:
    match part:
        case form.Text(text):
            return {"type": "text", "text": text} if text and not text.isspace() else None
        case form.Image(url):
            return {"type": "image", "source": _source(url, IMAGE_STARTS.values())}
        case form.File(url, name):
            return {"type": "document", "source": _source(url, [PDF]), "title": name[:500]}


def _source(url: str, known_types: Collection[str]) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    header, _, data = url.partition(",")
    if not header.endswith(";base64"):
        raise untranslatable("a data URL that is not base64")
    kind = image_type(header[5:].partition(";")[0].lower(), data)
    if kind not in known_types:
        raise untranslatable(f"an attachment of type `{kind[:80]}`")
    return {"type": "base64", "media_type": kind, "data": data}


def _tool(tool: form.Tool) -> Json:
    return present(
        name=tool.name,
        description=tool.description,
        input_schema=tool.parameters,
        strict=tool.strict or None,
    )


def _tool_choice(request: form.Request) -> Json | None:
    choice = request.tool_choice
    serial = {"disable_parallel_tool_use": True} if request.parallel_calls is False else {}
    if isinstance(choice, form.Forced):
        return {"type": "tool", "name": choice.name, **serial}
    if choice == "none":
        return {"type": "none"}
    return (
        {"type": "any" if choice == "required" else "auto", **serial} if choice or serial else None
    )


def _thinking(request: form.Request) -> Json | None:
    if request.effort == "none":
        return {"type": "disabled"}
    # Anthropic refuses thinking together with a forced call.
    free = request.tool_choice in (None, "auto", "none")
    if not (request.effort and free):
        return None
    # Newer models leave the text out of their thinking unless it is asked for.
    return present(type="adaptive", display="summarized" if request.wants_summary else None)


def _output_config(request: form.Request) -> Json:
    config: Json = {}
    if request.effort not in (None, "none"):
        config["effort"] = "low" if request.effort == "minimal" else request.effort
    if wanted := request.output_format:
        if wanted.schema is None:
            raise untranslatable("the format `json_object`, which has no schema,")
        config["format"] = {"type": "json_schema", "schema": wanted.schema}
    return config
