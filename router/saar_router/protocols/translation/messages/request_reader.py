"""Reads a Messages request."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Raw, Struct

from saar_router.protocols.translation import form, tools
from saar_router.protocols.translation._attachments import attachment
from saar_router.protocols.translation.seal import unpack
from saar_router.protocols.translation.transcript import Transcript
from saar_router.protocols.translation.wire import Common, decode_request, joined


class _Text(Struct, tag="text"):
    text: str


class _Source(Struct):
    type: Literal["base64", "url", "text", "content"]
    media_type: str = ""
    data: str = ""
    url: str = ""
    content: "str | list[_Text | _Image]" = ""

    def as_url(self) -> str:
        return self.url or f"data:{self.media_type};base64,{self.data}"


class _Image(Struct, tag="image"):
    source: _Source


class _Document(Struct, tag="document"):
    source: _Source
    title: str | None = None
    context: str | None = None


class _SearchResult(Struct, tag="search_result"):
    title: str
    source: str
    content: list[_Text]


class _ToolReference(Struct, tag="tool_reference"):
    tool_name: str


_Part = _Text | _Image | _Document | _SearchResult | _ToolReference


class _Thinking(Struct, tag="thinking"):
    thinking: str
    signature: str | None = None


class _ToolUse(Struct, tag="tool_use"):
    id: str
    name: str
    input: Raw = Raw(b"{}")


class _ToolResult(Struct, tag="tool_result"):
    tool_use_id: str
    content: str | list[_Part] | None = None
    is_error: bool | None = None
    status: Literal["completed", "failed"] | None = None


# What only Anthropic can read, left in the history by an earlier pool.
class _Redacted(Struct, tag="redacted_thinking"): ...


class _ServerToolUse(Struct, tag="server_tool_use"): ...


class _WebSearchResult(Struct, tag="web_search_tool_result"): ...


class _WebFetchResult(Struct, tag="web_fetch_tool_result"): ...


_Dropped = _Redacted | _ServerToolUse | _WebSearchResult | _WebFetchResult


class _Assistant(Struct, tag_field="role", tag="assistant"):
    content: str | list[_Text | _Thinking | _ToolUse | _Dropped]


class _User(Struct, tag_field="role", tag="user"):
    content: str | list[_Part | _ToolResult]


class _Tool(Struct):
    type: Literal["custom"] | None = None
    name: str = ""
    description: str | None = None
    input_schema: Raw = Raw()
    strict: bool | None = None


class _NamedTool(Struct, tag="tool_reference"):
    name: str


class _DefinedTool(Struct, tag="tool_definition"):
    definition: _Tool


class _ToolAddition(Struct, tag="tool_addition"):
    tool: _NamedTool | _DefinedTool


class _ToolRemoval(Struct, tag="tool_removal"):
    tool: _NamedTool


class _Choice(Struct):
    type: Literal["auto", "any", "tool", "none"]
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class _ThinkingConfig(Struct):
    type: str
    budget_tokens: int | None = None
    display: str | None = None


class _Format(Struct):
    type: Literal["json_schema"]
    schema: Raw


class _OutputConfig(Struct):
    effort: str | None = None
    format: _Format | None = None


class _System(Struct, tag_field="role", tag="system"):
    content: str | list[_Text | _ToolAddition | _ToolRemoval] = ""
    output_config: _OutputConfig | None = None

    def blocks(self) -> Sequence[_Text | _ToolAddition | _ToolRemoval]:
        return [_Text(self.content)] if isinstance(self.content, str) else self.content


class _Body(Common, kw_only=True):
    messages: list[_User | _Assistant | _System]
    system: str | list[_Text] | None = None
    tools: list[_Tool] | None = None
    tool_choice: _Choice | None = None
    max_tokens: int | None = None
    stop_sequences: list[str] | None = None
    thinking: _ThinkingConfig | None = None
    output_config: _OutputConfig | None = None
    output_format: _Format | None = None
    compaction: Any = None
    container: Any = None
    inference_geo: Any = None
    mcp_servers: Any = None
    resumption: Any = None
    thread: Any = None


def read_request(data: bytes) -> form.Request:
    body = decode_request(data, _Body)
    body.refuse("compaction", "container", "inference_geo", "mcp_servers", "resumption", "thread")
    config = body.output_config or _OutputConfig()
    wanted = config.format or body.output_format
    choice, thinking = body.tool_choice, body.thinking
    directives = [message for message in body.messages if isinstance(message, _System)]
    efforts = [config.effort, *(m.output_config.effort for m in directives if m.output_config)]
    return form.Request(
        model=body.model,
        stream=bool(body.stream),
        turns=_turns(body),
        tools=[
            tools.function_tool(tool.name, tool.description, tool.input_schema, tool.strict)
            for tool in _offered(body.tools or [], directives)
        ],
        tool_choice=_tool_choice(choice) if choice else None,
        parallel_calls=False if choice and choice.disable_parallel_tool_use else None,
        output_format=form.OutputFormat(wanted.schema) if wanted else None,
        max_tokens=body.max_tokens,
        stop=body.stop_sequences or [],
        effort=_effort(thinking, next(filter(None, reversed(efforts)), None)),
        wants_summary=bool(
            thinking and thinking.type != "disabled" and thinking.display != "omitted"
        ),
        options=body.options(),
    )


def _offered(declared: list[_Tool], directives: list[_System]) -> list[_Tool]:
    """The other APIs have one list of tools, so it is the one in effect at the end."""
    known, removed = {tool.name: tool for tool in declared}, set[str]()
    for block in (block for message in directives for block in message.blocks()):
        match block:
            case _ToolAddition(_DefinedTool(definition)):
                known[definition.name] = definition
                removed.discard(definition.name)
            case _ToolAddition(_NamedTool(name)):
                removed.discard(name)
            case _ToolRemoval(_NamedTool(name)):
                removed.add(name)
    return [tool for name, tool in known.items() if name not in removed]


def _turns(body: _Body) -> list[form.Message | form.Step]:
    transcript = Transcript()
    transcript.say("system", _content(body.system))
    for message in body.messages:
        if isinstance(message, _System):
            texts = [block for block in message.blocks() if isinstance(block, _Text)]
            transcript.say("system", _content(texts))
        elif isinstance(message, _User):
            _read_user(message, transcript)
        else:
            _read_assistant(message, transcript)
    return transcript.turns


def _read_user(message: _User, transcript: Transcript) -> None:
    said: list[form.Content] = []
    for block in [_Text(message.content)] if isinstance(message.content, str) else message.content:
        if isinstance(block, _ToolResult):
            failed = bool(block.is_error) or block.status == "failed"
            transcript.report(form.ToolResult(block.tool_use_id, _content(block.content), failed))
        else:
            said += _part(block)
    if said:
        transcript.say("user", said)


def _read_assistant(message: _Assistant, transcript: Transcript) -> None:
    for block in [_Text(message.content)] if isinstance(message.content, str) else message.content:
        if isinstance(block, _Text):
            transcript.answer(form.Text(block.text))
        elif isinstance(block, _ToolUse):
            arguments = tools.compact(block.input).decode()
            transcript.answer(form.ToolCall(block.id, block.name, arguments))
        elif isinstance(block, _Thinking):
            transcript.answer(form.Reasoning(block.thinking, unpack(block.signature)))


def _content(content: str | Sequence[_Part] | None) -> list[form.Content]:
    if isinstance(content, str):
        return [form.Text(content)]
    return [part for block in content or () for part in _part(block)]


def _part(block: _Part) -> list[form.Content]:
    match block:
        case _Text(text):
            return [form.Text(text)]
        case _Image(source):
            return [form.Image(source.as_url())]
        case _SearchResult(title, address, content):
            return [form.Text(f"{title} ({address})"), *_content(content)]
        case _ToolReference(name):
            return [form.Text(f"The tool {name} is available.")]
        case _Document(source, title, context):
            if source.type in ("text", "content"):
                heading = joined((title or "", context or ""))
                return _content(heading or None) + _content(source.data or source.content)
            if source.url:
                return [*_content(context), form.File(source.url, title or "document.pdf")]
            return _content(context) + attachment(source.as_url(), title)


def _tool_choice(choice: _Choice) -> form.ToolChoice:
    if choice.type == "tool":
        return form.Forced(choice.name)
    return "required" if choice.type == "any" else choice.type


def _effort(thinking: _ThinkingConfig | None, effort: str | None) -> str | None:
    if thinking and thinking.type == "disabled":
        return "none"
    if effort or not thinking or thinking.budget_tokens is None:
        return effort
    budget = thinking.budget_tokens
    return "low" if budget < 4096 else "medium" if budget < 16384 else "high"
