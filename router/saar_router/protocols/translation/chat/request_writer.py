"""Writes a chat completions request."""

from saar_router.protocols.translation import form
from saar_router.protocols.translation.tools import _readable_arguments
from saar_router.protocols.translation.transcript import labelled, split_instructions
from saar_router.protocols.translation.wire import Json, joined, only_text, present, untranslatable

REASONING_FIELDS = ("reasoning_content", "reasoning")
_THINKING_PART = "content"
"""A seal's field, for Mistral's reasoning, which is a part of the content."""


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
    details = None
    for block in blocks:
        if isinstance(block, form.ToolCall):
            calls.append(_call(block))
            details = details or (block._state and block._state.get("reasoning_details"))
        elif isinstance(block, form.Reasoning):
            for field in _reasoning_fields(block):
                thoughts.setdefault(field, []).append(block.text)
        else:
            texts.append(block.text)
    text = joined(texts)
    reasoning = {field: "".join(pieces) for field, pieces in thoughts.items()}
    if not (text or calls or reasoning):
        return []
    content: str | list[Json] | None = text or (None if calls else "")
    if thought := reasoning.pop(_THINKING_PART, None):
        content = [{"type": "thinking", "thinking": [_part(form.Text(thought))]}]
        content += [_part(form.Text(text))] if text else []
    message: Json = {"role": "assistant", "content": content, **reasoning}
    if details:
        message["reasoning_details"] = details
    if calls:
        message["tool_calls"] = calls
    return [message]


def _call(call: form.ToolCall) -> Json:
    function = {"name": call.name, "arguments": _readable_arguments(call.arguments)}
    written = {"id": call._issued_as or call.id, "type": "function", "function": function}
    if call._state and "extra_content" in call._state:
        written["extra_content"] = call._state["extra_content"]
    return written


def _reasoning_fields(block: form.Reasoning) -> list[str]:
    """The name under which this pool wrote it. Without a seal, both names that backends read."""
    seal = block.seal
    if not block.text:
        return []
    if seal is None:
        return list(REASONING_FIELDS)
    return [seal.field] if seal.field in (*REASONING_FIELDS, _THINKING_PART) else []


def _results(results: list[form.ToolResult]) -> list[Json]:
    """A tool message holds only text, so images and files follow in a user message."""
    messages: list[Json] = []
    attached: list[form.Content] = []
    for result in results:
        call_id, content = result._issued_as or result.call_id, labelled(result)
        text = only_text(content)
        if text is None:
            texts = [part.text for part in content if isinstance(part, form.Text)]
            media = [part for part in content if not isinstance(part, form.Text)]
            text = joined([*texts, "The result's attachments follow in the next user message."])
            attached += [form.Text(f"Attachments of tool call {call_id}:"), *media]
        messages.append({"role": "tool", "tool_call_id": call_id, "content": text})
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
