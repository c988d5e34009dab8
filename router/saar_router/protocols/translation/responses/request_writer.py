"""Writes a Responses request."""

from saar_router.protocols._call_ids import CallIds
from saar_router.protocols.translation import form
from saar_router.protocols.translation.tools import _readable_arguments, portable
from saar_router.protocols.translation.transcript import labelled, split_instructions
from saar_router.protocols.translation.wire import Json, only_text, present, untranslatable

_LEAST_OUTPUT_TOKENS = 16
_LONGEST_CACHE_KEY = 64


def write_request(request: form.Request) -> Json:
    if request.stop:
        raise untranslatable("a stop sequence (`stop`, `stop_sequences`)")
    instructions, turns = split_instructions(request.turns)
    items: list[Json] = []
    ids = CallIds(portable)
    for turn in turns:
        if isinstance(turn, form.Step):
            items += _step(turn, ids)
        else:
            items.append({"type": "message", "role": turn.role, "content": _content(turn.content)})
    reasoning = present(effort=request.effort, summary="auto" if request.wants_summary else None)
    body = present(
        instructions=instructions or None,
        input=items or [{"type": "message", "role": "user", "content": ""}],
        # The client resends its history, so the pool need store nothing.
        store=False,
        include=["reasoning.encrypted_content"],
        max_output_tokens=request.max_tokens and max(request.max_tokens, _LEAST_OUTPUT_TOKENS),
        reasoning=reasoning or None,
        text=request.output_format and {"format": _format(request.output_format)},
        prompt_cache_key=_cache_key(request.cache_key),
        stream=request.stream or None,
    )
    if request.tools:
        body |= present(
            tools=[write_tool(tool) for tool in request.tools],
            tool_choice=write_tool_choice(request.tool_choice),
            parallel_tool_calls=request.parallel_calls,
        )
    return body


def write_tool(tool: form.Tool) -> Json:
    return present(
        type="function",
        name=tool.name,
        description=tool.description,
        parameters=tool.parameters,
        # Left out, Responses would make it strict, and every optional argument required.
        strict=bool(tool.strict),
    )


def write_tool_choice(choice: form.ToolChoice | None) -> Json | str | None:
    return {"type": "function", "name": choice.name} if isinstance(choice, form.Forced) else choice


def _cache_key(key: str | None) -> str | None:
    return portable(key) if key and len(key) > _LONGEST_CACHE_KEY else key


def _step(step: form.Step, ids: CallIds) -> list[Json]:
    ids.next_step()
    items = [item for block in step.blocks if (item := _item(block, ids))]
    # OpenAI refuses reasoning that nothing follows, as in a reply that was cut short.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    return items + [_output(result, ids) for result in step.results]


def _item(block: form.Block, ids: CallIds) -> Json | None:
    match block:
        case form.ToolCall(call_id, name, arguments):
            call = {"type": "function_call", "call_id": block._issued_as or ids.of_call(call_id)}
            return call | {"name": name, "arguments": _readable_arguments(arguments)}
        case form.Reasoning():
            return _reasoning(block)
        case form.Text(text) | form.Refusal(text):
            return {"type": "message", "role": "assistant", "content": text} if text else None


def _reasoning(block: form.Reasoning) -> Json | None:
    seal = block.seal
    if seal is None:
        return None
    if seal.field != "content" and not seal.secret:
        return None  # The pool would look for the item in its store.
    item = present(
        type="reasoning", id=seal.item_id or None, summary=[], encrypted_content=seal.secret or None
    )
    if block.text and seal.field == "content":
        item["content"] = [{"type": "reasoning_text", "text": block.text}]
    elif block.text:
        item["summary"] = [{"type": "summary_text", "text": block.text}]
    return item


def _output(result: form.ToolResult, ids: CallIds) -> Json:
    call_id, output = result._issued_as or ids.of_result(result.call_id), _content(labelled(result))
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def _content(content: list[form.Content]) -> str | list[Json]:
    text = only_text(content)
    return [_part(part) for part in content] if text is None else text


def _part(part: form.Content) -> Json:
    match part:
        case form.Text(text):
            return {"type": "input_text", "text": text}
        case form.Image(url, detail):
            return {"type": "input_image", "image_url": url, "detail": detail or "auto"}
        case form.File(url, name):
            if url.startswith("data:"):
                return {"type": "input_file", "filename": name, "file_data": url}
            return {"type": "input_file", "file_url": url}


def _format(wanted: form.OutputFormat) -> Json:
    if wanted.schema is None:
        return {"type": "json_object"}
    return present(
        type="json_schema",
        name=wanted.name,
        description=wanted.description,
        schema=wanted.schema,
        strict=bool(wanted.strict),
    )
