"""Writes a chat completions request."""

from saar_router.protocols.translation import form
from saar_router.protocols.translation.transcript import labelled, split_instructions
from saar_router.protocols.translation.wire import Json, joined, only_text, present, untranslatable

REASONING_FIELDS = ("reasoning_content", "reasoning")


def write_request(request: form.Request) -> Json:
    instructions, turns = split_instructions(request.turns)
    messages: list[Json] = [{"role": "system", "content": instructions}] if instructions else []
    for turn in turns:
        if isinstance(turn, form.Step):
            messages += _assistant(turn.blocks) + _results(turn.results)
        else:
            # Few chat templates know `developer`.
            role = "user" if turn.role == "user" else "system"
            messages.append({"role": role, "content": _content(turn.content)})
    body: Json = {"messages": messages}
    if request.tools:
        body |= present(
            tools=[_tool(tool) for tool in request.tools],
            tool_choice=_tool_choice(request.tool_choice),
            parallel_tool_calls=request.parallel_calls,
        )
    if request.stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return body | present(
        max_tokens=request.max_tokens,
        stop=request.stop or None,
        response_format=request.output_format and _response_format(request.output_format),
        reasoning_effort=request.effort,
    )


def _assistant(blocks: list[form.Block]) -> list[Json]:
    texts, calls = [], []
    thoughts: dict[str, list[str]] = {}
    for block in blocks:
        if isinstance(block, form.ToolCall):
            function = {"name": block.name, "arguments": block.arguments}
            calls.append({"id": block.id, "type": "function", "function": function})
        elif isinstance(block, form.Reasoning):
            for field in _reasoning_fields(block):
                thoughts.setdefault(field, []).append(block.text)
        else:
            texts.append(block.text)
    text = joined(texts)
    reasoning = {field: "".join(pieces) for field, pieces in thoughts.items()}
    if not (text or calls or reasoning):
        return []
    message: Json = {"role": "assistant", "content": text or (None if calls else ""), **reasoning}
    return [message | {"tool_calls": calls} if calls else message]


def _reasoning_fields(block: form.Reasoning) -> list[str]:
    """The name under which this pool wrote it. Without a seal, both names that backends read."""
    seal = block.seal
    if not block.text:
        return []
    return [field for field in REASONING_FIELDS if seal is None or seal.field == field]


def _results(results: list[form.ToolResult]) -> list[Json]:
    """A tool message holds only text, so images and files follow in a user message."""
    messages: list[Json] = []
    attached: list[form.Content] = []
    for result in results:
        content = labelled(result)
        text = only_text(content)
        if text is None:
            texts = [part.text for part in content if isinstance(part, form.Text)]
            media = [part for part in content if not isinstance(part, form.Text)]
            text = joined([*texts, "The result's attachments follow in the next user message."])
            attached += [form.Text(f"Attachments of tool call {result.call_id}:"), *media]
        messages.append({"role": "tool", "tool_call_id": result.call_id, "content": text})
    if attached:
        messages.append({"role": "user", "content": _content(attached)})
    return messages


def _content(content: list[form.Content]) -> str | list[Json]:
    text = only_text(content)
    return [_part(part) for part in content] if text is None else text


def _part(part: form.Content) -> Json:
    match part:
        case form.Text(text):
            return {"type": "text", "text": text}
        case form.Image(url, detail):
            return {"type": "image_url", "image_url": present(url=url, detail=detail)}
        case form.File(url, name):
            if not url.startswith("data:"):
                raise untranslatable("a file given by its URL")
            return {"type": "file", "file": {"filename": name, "file_data": url}}


def _tool(tool: form.Tool) -> Json:
    function = present(
        name=tool.name,
        description=tool.description,
        parameters=tool.parameters,
        strict=tool.strict or None,
    )
    return {"type": "function", "function": function}


def _tool_choice(choice: form.ToolChoice | None) -> Json | str | None:
    if isinstance(choice, form.Forced):
        return {"type": "function", "function": {"name": choice.name}}
    return choice


def _response_format(wanted: form.OutputFormat) -> Json:
    if wanted.schema is None:
        return {"type": "json_object"}
    schema = present(
        name=wanted.name, description=wanted.description, schema=wanted.schema, strict=wanted.strict
    )
    return {"type": "json_schema", "json_schema": schema}
