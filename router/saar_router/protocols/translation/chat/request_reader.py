"""Reads a chat completions request."""

from typing import Any, Literal

from msgspec import Raw, Struct

from saar_router.protocols.errors import invalid_request
from saar_router.protocols.translation import form, tools
from saar_router.protocols.translation._attachments import attachment
from saar_router.protocols.translation.seal import unpack
from saar_router.protocols.translation.transcript import Transcript
from saar_router.protocols.translation.wire import Common, decode_request, untranslatable


class _Text(Struct, tag="text"):
    text: str


class _Refusal(Struct, tag="refusal"):
    refusal: str


class _ImageUrl(Struct):
    url: str
    detail: str | None = None


class _Image(Struct, tag="image_url"):
    image_url: _ImageUrl


class _FileData(Struct):
    file_data: str | None = None
    filename: str | None = None


class _File(Struct, tag="file"):
    file: _FileData


class _Format(Struct):
    grammar: tools.Grammar | None = None


class _Function(Struct):
    name: str
    description: str | None = None
    parameters: Raw = Raw()
    strict: bool | None = None
    format: _Format | None = None
    arguments: str | None = None
    input: str = ""


class _Tool(Struct):
    """A definition, a call or a choice: all three have this shape."""

    type: Literal["function", "custom"] = "function"
    id: str = ""
    function: _Function | None = None
    custom: _Function | None = None

    def inner(self) -> _Function:
        if inner := self.function or self.custom:
            return inner
        raise invalid_request(f"A tool of type `{self.type}` lacks the field `{self.type}`.")


class _Allowed(Struct):
    mode: Literal["auto", "required"]
    tools: list[_Tool]


class _Choice(Struct):
    type: Literal["function", "custom", "allowed_tools"]
    function: _Function | None = None
    custom: _Function | None = None
    allowed_tools: _Allowed | None = None


class _Detail(Struct):
    text: str | None = None
    signature: str | None = None


_Content = str | list[_Text | _Refusal | _Image | _File] | None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: _Content = None
    refusal: str | None = None
    reasoning_details: list[_Detail] | None = None
    tool_calls: list[_Tool] | None = None
    tool_call_id: str = ""
    function_call: Any = None
    audio: Any = None


class _Schema(Struct):
    name: str = "output"
    description: str | None = None
    schema: Raw = Raw(b"{}")
    strict: bool | None = None


class _ResponseFormat(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Body(Common, kw_only=True):
    messages: list[_Message]
    tools: list[_Tool] | None = None
    tool_choice: Literal["auto", "none", "required"] | _Choice | None = None
    parallel_tool_calls: bool | None = None
    response_format: _ResponseFormat | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: str | list[str] | None = None
    reasoning_effort: str | None = None
    stream_options: _StreamOptions | None = None
    prompt_cache_key: str | None = None
    n: int | None = None
    audio: Any = None
    functions: Any = None
    logprobs: Any = None
    moderation: Any = None
    structured_outputs: Any = None
    web_search_options: Any = None


def read_request(data: bytes) -> form.Request:
    body = decode_request(data, _Body)
    body.refuse("audio", "functions", "logprobs", "moderation", "structured_outputs")
    if body.web_search_options is not None:
        raise untranslatable("`web_search_options`", "web_search_options")
    if body.n not in (None, 1):
        raise untranslatable("`n` other than 1", "n")
    offered, choice = _choose([_tool(tool) for tool in body.tools or ()], body.tool_choice)
    return form.Request(
        model=body.model,
        stream=bool(body.stream),
        stream_usage=bool(body.stream_options and body.stream_options.include_usage),
        turns=_turns(body.messages),
        tools=offered,
        tool_choice=choice,
        parallel_calls=body.parallel_tool_calls,
        output_format=_output_format(body.response_format),
        max_tokens=body.max_completion_tokens or body.max_tokens,
        stop=[body.stop] if isinstance(body.stop, str) else body.stop or [],
        effort=body.reasoning_effort,
        cache_key=body.prompt_cache_key,
        options=body.options(),
    )


def _turns(messages: list[_Message]) -> list[form.Message | form.Step]:
    transcript = Transcript()
    for message in messages:
        if message.role == "tool":
            transcript.report(form.ToolResult(message.tool_call_id, _content(message.content)))
        elif message.role == "assistant":
            for block in _blocks(message):
                transcript.answer(block)
        else:
            transcript.say(message.role, _content(message.content))
    return transcript.turns


def _blocks(message: _Message) -> list[form.Block]:
    if message.function_call or message.audio:
        raise untranslatable("an assistant message's `function_call` or `audio`", "messages")
    blocks: list[form.Block] = [
        form.Reasoning(detail.text or "", unpack(detail.signature))
        for detail in message.reasoning_details or ()
    ]
    for part in _content(message.content):
        if not isinstance(part, form.Text):
            raise untranslatable("an image or file in an assistant message", "messages")
        blocks.append(part)
    if message.refusal:
        blocks.append(form.Refusal(message.refusal))
    for call in message.tool_calls or ():
        inner = call.inner()
        arguments = tools.custom_arguments(inner.input) if call.custom else inner.arguments
        blocks.append(form.ToolCall(call.id, inner.name, arguments or "{}"))
    return blocks


def _content(content: _Content) -> list[form.Content]:
    if isinstance(content, str):
        return [form.Text(content)]
    return [made for part in content or () for made in _part(part)]


def _part(part: _Text | _Refusal | _Image | _File) -> list[form.Content]:
    match part:
        case _Text(text) | _Refusal(text):
            return [form.Text(text)]
        case _Image(image):
            return [form.Image(image.url, image.detail)]
        case _File(file):
            if not file.file_data:
                raise untranslatable("a file given by `file_id`", "messages")
            return attachment(file.file_data, file.filename)


def _tool(tool: _Tool) -> form.Tool:
    inner = tool.inner()
    if tool.custom:
        grammar = inner.format.grammar if inner.format else None
        return tools.custom_tool(inner.name, inner.description, grammar)
    return tools.function_tool(inner.name, inner.description, inner.parameters, inner.strict)


def _choose(
    offered: list[form.Tool], choice: Literal["auto", "none", "required"] | _Choice | None
) -> tuple[list[form.Tool], form.ToolChoice | None]:
    if not isinstance(choice, _Choice):
        return offered, choice
    if allowed := choice.allowed_tools:
        names = {tool.inner().name for tool in allowed.tools}
        return [tool for tool in offered if tool.name in names], allowed.mode
    if named := choice.function or choice.custom:
        return offered, form.Forced(named.name)
    raise invalid_request(f"`tool_choice` lacks the field `{choice.type}`.", "tool_choice")


def _output_format(given: _ResponseFormat | None) -> form.OutputFormat | None:
    if given is None or given.type == "text":
        return None
    if schema := given.json_schema:
        return form.OutputFormat(schema.schema, schema.name, schema.description, schema.strict)
    return form.OutputFormat()
