"""The facts about one request that the policy reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from saar_router.resources.pool import Api

RECENT_USER_TEXTS = 6
RECENT_STEPS = 12
READ_STEPS = 6
"""Only this many of the latest steps have their texts. The others are merely counted."""
STEP_CHARACTERS = 600
TEXT_CHARACTERS = 8000


class ToolStep(NamedTuple):
    """A tool call and its result, each cut to its first and last `STEP_CHARACTERS / 2`."""

    name: str
    arguments: str
    output: str
    flagged_error: bool = False
    """The client marked the result as an error. Only Messages has such a flag."""


class Activity(NamedTuple):
    """The recent past of a conversation, oldest first and without client boilerplate."""

    user_texts: tuple[str, ...] = ()
    steps: tuple[ToolStep, ...] = ()
    last_reply: str = ""
    steps_since_text: int = 0
    """How many of the steps came after the latest user text."""


class SideRequest(StrEnum):
    TITLE = "title"
    COMPACTION = "compaction"
    AUXILIARY = "auxiliary"


@dataclass(slots=True, kw_only=True)
class Turn:
    model: str
    api: Api = Api.CHAT
    caller: str = ""
    user: str = ""
    priority: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    subagent: bool = False
    side_request: SideRequest | None = None

    user_text: str = ""
    """The latest message that the user wrote."""
    user_bytes: bytes = field(init=False)
    """The same as UTF-8, which every pattern then reads."""
    searches: dict[object, bool] = field(init=False, default_factory=dict, compare=False)
    """Whether each pattern that has been tried is in the text."""
    stated_demand: float | None = None
    activity: Callable[[], Activity] = Activity
    """Decodes more of the request, so only the turns that need it call it."""

    context_tokens: int = 0
    history_tokens: int = 0
    """The part of the context that came before the latest input."""
    max_output_tokens: int = 0
    has_tools: bool = False
    has_images: bool = False
    brings_image: Callable[[], bool] = bool
    """Whether the user's newest message itself holds one. It is decoded on demand."""
    reasoning_effort: Callable[[], str] = str
    """The effort that the request states, in lower case, or nothing. It is decoded on demand."""

    has_tool_results: bool = False
    has_stored_state: bool = False
    """It names a response, conversation or item that one replica stores."""
    has_sealed_state: bool = False
    """It holds an encrypted compaction item, which only its pool can read."""
    has_signed_reasoning: bool = False
    resumes_work: bool = False
    """The client goes on by itself, as after a compaction or a reply that was cut off."""
    untranslatable_for: tuple[str, ...] = ()
    """The pools into whose API the host has found that it cannot be put."""

    session_key: str = ""
    """Empty for a request without identity."""
    family: str = ""
    """Names the caller's session together with its sub-agents. Empty like `session_key`."""
    sequence: int = 0
    """How many requests this router has seen before."""
    draw: float = 0.0
    """A random number from 0 up to 1."""

    def __post_init__(self) -> None:
        self.user_bytes = self.user_text.encode()

    @property
    def has_provider_state(self) -> bool:
        return self.has_stored_state or self.has_sealed_state
