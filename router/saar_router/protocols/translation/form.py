"""The middle form: what the three APIs say, without how they spell it."""

from enum import Enum, auto
from typing import Any, Literal

from msgspec import Raw, Struct

from saar_router.protocols.translation.seal import Seal
from saar_router.protocols.usage import Usage


class Text(Struct, gc=False):
    text: str = ""


class Refusal(Struct, gc=False):
    text: str = ""


class Image(Struct, gc=False):
    url: str
    """An address or a data URL."""
    detail: str | None = None


class File(Struct, gc=False):
    url: str
    """An address or a data URL."""
    name: str


class Reasoning(Struct):
    text: str = ""
    seal: Seal | None = None
    """None for reasoning that the router did not hand out."""


class ToolCall(Struct):
    id: str
    name: str
    arguments: str = ""
    _issued_as: str = ""
    """The id that the pool gave it, if the client got another."""
    _state: dict[str, Any] | None = None
    """What else the pool sent with it and needs back."""


Content = Text | Image | File
Block = Text | Refusal | Reasoning | ToolCall


class ToolResult(Struct):
    call_id: str
    content: list[Content]
    failed: bool = False
    _issued_as: str = ""


class Message(Struct):
    role: Literal["system", "developer", "user"]
    content: list[Content]


class Step(Struct):
    """An assistant turn and the results of its calls, which backends want next to it."""

    blocks: list[Block] = []
    results: list[ToolResult] = []


class Tool(Struct):
    """A function. Custom and namespaced tools become one, and `origin` leads back."""

    name: str
    description: str | None
    parameters: Raw
    strict: bool | None = None
    origin: "Origin | None" = None


class Origin(Struct, gc=False):
    name: str
    namespace: str | None
    custom: bool


class Forced(Struct, gc=False):
    name: str


ToolChoice = Literal["auto", "none", "required"] | Forced


class OutputFormat(Struct):
    schema: Raw | None = None
    """None asks for any JSON object."""
    name: str = "output"
    description: str | None = None
    strict: bool | None = None


class Request(Struct, kw_only=True):
    model: str
    stream: bool
    stream_usage: bool = True
    turns: list[Message | Step]
    tools: list[Tool]
    tool_choice: ToolChoice | None
    parallel_calls: bool | None
    output_format: OutputFormat | None
    max_tokens: int | None
    stop: list[str] = []
    effort: str | None
    wants_summary: bool = False
    cache_key: str | None = None
    options: dict[str, Any]
    """Fields that every API spells alike."""

    def call_ids(self) -> set[str]:
        steps = (turn for turn in self.turns if isinstance(turn, Step))
        return {block.id for step in steps for block in step.blocks if isinstance(block, ToolCall)}


class Stop(Enum):
    END = auto()
    TOOLS = auto()
    LENGTH = auto()
    FILTERED = auto()


class Reply(Struct):
    blocks: list[Block] = []
    stop: Stop | None = None
    stop_sequence: str | None = None
    usage: Usage | None = None
    reasoning_tokens: int = 0


class Opened(Struct):
    """Blocks open and close one at a time. A block has its text once it is closed."""

    block: Block


class Delta(Struct):
    block: Block
    text: str


class Closed(Struct):
    block: Block


Event = Opened | Delta | Closed
