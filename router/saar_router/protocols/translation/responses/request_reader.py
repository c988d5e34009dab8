"""Reads a Responses request."""

from typing import Any, Literal

from msgspec import Raw, Struct

from saar_router.protocols.translation import form, tools
from saar_router.protocols.translation._attachments import attachment
from saar_router.protocols.translation.seal import unpack
from saar_router.protocols.translation.transcript import Transcript
from saar_router.protocols.translation.wire import Common, decode_request, joined, untranslatable

_WEB_SEARCH = "web_search"
_MAX_REPEATED_CHARACTERS = 2**24
_LEAST_COST_OF_REPEATING = 64


class _Part(Struct):
    type: Literal["input_text", "output_text", "text", "refusal", "input_image", "input_file"]
    text: str = ""
    refusal: str = ""
    image_url: str | None = None
    detail: str | None = None
    file_data: str | None = None
    file_url: str | None = None
    filename: str | None = None


class _Head(Struct):
    type: str | None = None
    role: str | None = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_Part]


class _Call(Struct):
    call_id: str
    name: str
    namespace: str | None = None
    arguments: str | None = None
    input: str = ""


class _Output(Struct):
    output: str | list[_Part]
    call_id: str | None = None
    name: str | None = None


class _Thought(Struct):
    text: str


class _Reasoning(Struct):
    summary: list[_Thought] | None = None
    content: list[_Thought] | None = None
    encrypted_content: str | None = None


class _Tool(Struct):
    type: str
    name: str = ""
    namespace: str | None = None
    description: str | None = None
    parameters: Raw = Raw()
    strict: bool | None = None
    format: tools.Grammar | None = None
    tools: "list[_Tool]" = []


class _MoreTools(Struct):
    tools: list[_Tool]


class _Choice(Struct):
    type: Literal["function", "custom", "allowed_tools"]
    name: str = ""
    namespace: str | None = None
    mode: Literal["auto", "required"] = "auto"
    tools: list[_Tool] = []


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    name: str = "output"
    description: str | None = None
    schema: Raw = Raw(b"{}")
    strict: bool | None = None


class _TextConfig(Struct):
    format: _Format | None = None


class _Effort(Struct):
    effort: str | None = None
    summary: str | None = None


class _Body(Common, kw_only=True):
    input: str | list[Raw] = ""
    instructions: str | None = None
    tools: list[_Tool] | None = None
    tool_choice: Literal["auto", "none", "required"] | _Choice | None = None
    parallel_tool_calls: bool | None = None
    text: _TextConfig | None = None
    max_output_tokens: int | None = None
    reasoning: _Effort | None = None
    background: Any = None
    conversation: Any = None
    moderation: Any = None
    previous_response_id: Any = None
    prompt: Any = None
    structured_outputs: Any = None
    top_logprobs: Any = None


def read_request(data: bytes) -> form.Request:
    body = decode_request(data, _Body)
    body.refuse("background", "conversation", "previous_response_id", "prompt")
    body.refuse("moderation", "structured_outputs", "top_logprobs")
    transcript = Transcript()
    transcript.say("system", _content(body.instructions or ""))
    declared = body.tools or []
    if isinstance(body.input, str):
        transcript.say("user", _content(body.input))
    else:
        for index, item in enumerate(body.input):
            _read_item(item, f"input[{index}]", transcript, declared)
    offered, choice = _choose(_tools(declared), body.tool_choice)
    return form.Request(
        model=body.model,
        stream=bool(body.stream),
        turns=transcript.turns,
        tools=offered,
        tool_choice=choice,
        parallel_calls=body.parallel_tool_calls,
        output_format=_output_format(body.text.format if body.text else None),
        max_tokens=body.max_output_tokens,
        effort=body.reasoning.effort if body.reasoning else None,
        wants_summary=bool(body.reasoning and body.reasoning.summary),
        options=body.options(),
    )


def _read_item(item: Raw, place: str, transcript: Transcript, declared: list[_Tool]) -> None:
    head = decode_request(item, _Head, place)
    kind = head.type or ("message" if head.role else "item_reference")
    match kind:
        case "message":
            _read_message(decode_request(item, _Message, place), transcript)
        case "function_call" | "custom_tool_call":
            call = decode_request(item, _Call, place)
            custom = kind == "custom_tool_call"
            arguments = tools.custom_arguments(call.input) if custom else call.arguments or "{}"
            name = tools.flat_name(call.namespace, call.name)
            transcript.answer(form.ToolCall(call.call_id, name, arguments))
        case "function_call_output" | "custom_tool_call_output":
            output = decode_request(item, _Output, place)
            content = _content(output.output)
            if output.call_id:
                transcript.report(form.ToolResult(output.call_id, content))
            else:
                # Codex's desktop app tells the model of events in this way.
                heading = form.Text(f"Output of {output.name or 'a tool'}:")
                transcript.say("user", [heading, *content])
        case "reasoning":
            reasoning = decode_request(item, _Reasoning, place)
            text = joined(part.text for part in reasoning.content or reasoning.summary or ())
            transcript.answer(form.Reasoning(text, unpack(reasoning.encrypted_content)))
        case "additional_tools":
            declared += decode_request(item, _MoreTools, place).tools
        case "web_search_call":
            pass  # An earlier pool's search. What it found is in the message that follows.
        case _:
            raise untranslatable(f"the item of type `{kind[:80]}` at `{place}`", place)


def _read_message(message: _Message, transcript: Transcript) -> None:
    if message.role != "assistant":
        transcript.say(message.role, _content(message.content))
        return
    for part in _content(message.content):
        if not isinstance(part, form.Text):
            raise untranslatable("an image or file in an assistant message", "input")
        transcript.answer(part)


def _content(content: str | list[_Part]) -> list[form.Content]:
    if isinstance(content, str):
        return [form.Text(content)]
    return [made for part in content for made in _part(part)]


def _part(part: _Part) -> list[form.Content]:
    if part.type not in ("input_image", "input_file"):
        return [form.Text(part.text or part.refusal)]
    if part.image_url:
        return [form.Image(part.image_url, part.detail if part.detail in ("low", "high") else None)]
    if part.file_data:
        return attachment(part.file_data, part.filename)
    if part.file_url:
        return [form.File(part.file_url, part.filename or "document.pdf")]
    raise untranslatable(f"an `{part.type}` given by `file_id`", "input")


def _tools(declared: list[_Tool]) -> list[form.Tool]:
    if _repeated_characters(declared) > _MAX_REPEATED_CHARACTERS:
        raise untranslatable("so many tools under such long namespace descriptions", "tools")
    # Codex offers web search on every request, whatever the model, and works without it.
    own = [tool for tool in declared if not tool.type.startswith(_WEB_SEARCH)]
    return [made for tool in own or declared for made in _tool(tool)]


def _repeated_characters(members: list[_Tool], inherited: int = 0) -> int:
    """Each tool gets its own copy of the name and description of every namespace around it."""
    total = inherited * len(members)
    for member in members:
        if member.tools:
            own = _LEAST_COST_OF_REPEATING + len(member.name) + len(member.description or "")
            total += _repeated_characters(member.tools, inherited + own)
    return total


def _tool(tool: _Tool) -> list[form.Tool]:
    match tool.type:
        case "function":
            return [tools.function_tool(tool.name, tool.description, tool.parameters, tool.strict)]
        case "custom":
            return [tools.custom_tool(tool.name, tool.description, tool.format)]
        case "namespace":
            members = (made for member in tool.tools for made in _tool(member))
            return [tools.within_namespace(made, tool.name, tool.description) for made in members]
    raise untranslatable(f"the tool of type `{tool.type[:80]}`", "tools")


def _choose(
    offered: list[form.Tool], choice: Literal["auto", "none", "required"] | _Choice | None
) -> tuple[list[form.Tool], form.ToolChoice | None]:
    if not isinstance(choice, _Choice):
        return offered, choice
    if choice.type != "allowed_tools":
        return offered, form.Forced(tools.flat_name(choice.namespace, choice.name))
    names = {tools.flat_name(tool.namespace, tool.name) for tool in choice.tools}
    return [tool for tool in offered if tool.name in names], choice.mode


def _output_format(given: _Format | None) -> form.OutputFormat | None:
    if given is None or given.type == "text":
        return None
    if given.type == "json_object":
        return form.OutputFormat()
    return form.OutputFormat(given.schema, given.name, given.description, given.strict)
