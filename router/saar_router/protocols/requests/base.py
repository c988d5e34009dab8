"""What the three request formats share."""

from collections.abc import Sequence, Set
from contextlib import suppress
from typing import Any, ClassVar, TypeVar

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from saar_router.protocols._reported import MAX_PLAUSIBLE_TOKENS
from saar_router.protocols.digest import digest
from saar_router.protocols.errors import ApiError, invalid_request
from saar_router.protocols.requests.fields import FLAG, LIMIT, NAME, decode, decode_body, is_filled
from saar_router.protocols.requests.history import History
from saar_router.protocols.requests.size import PromptSize
from saar_router.protocols.translation.messages.request_writer import DEFAULT_MAX_TOKENS
from saar_router.protocols.translation.seal import SEAL_PREFIX, unpack
from saar_router.resources.pool import Api

T = TypeVar("T")


class _Conversation(msgspec.Struct):
    id: str


class _Effort(msgspec.Struct):
    effort: str


_EFFORT: Decoder[_Effort | None] = Decoder(_Effort | None)
_CONVERSATION: Decoder[str | _Conversation | None] = Decoder(str | _Conversation | None)
_THINKING: Decoder[dict[str, Any] | None] = Decoder(dict[str, Any] | None)
_LEAST_THINKING_TOKENS = 1024


class Request:
    api: ClassVar[Api]
    history_field: ClassVar[str] = "messages"
    _prompt_fields: ClassVar[tuple[str, ...]]
    _limit_fields: ClassVar[tuple[str, ...]]
    _effort_field: ClassVar[str]

    background = False
    asks_to_store = False
    asks_for_compaction = False
    _types: Set[str | None] = frozenset()
    """Of the history's items or blocks."""
    _odd_call_ids: Sequence[str] = ()
    """Those that a Messages pool refuses, unless it writes such ids itself."""

    def __init__(self, body: bytes) -> None:
        self.body_bytes = len(body)
        self.fields = decode_body(body)
        self.model = self.field("model", NAME) or ""
        if not self.model:
            raise invalid_request("The request needs a model, such as auto.", "model")
        self.stream = bool(self.field("stream", FLAG))
        self.has_tools = is_filled(self.fields.get("tools") or self.fields.get("functions"))
        limits = [self.field(name, LIMIT) or 0 for name in self._limit_fields]
        self.max_output_tokens = min(max(0, *limits), MAX_PLAUSIBLE_TOKENS)

        conversation = self.field("conversation", _CONVERSATION)
        self.conversation_id = (
            conversation.id if isinstance(conversation, _Conversation) else conversation
        )
        named = (self.field("previous_response_id", NAME), self.conversation_id)
        self.state_ids = [state_id for state_id in named if state_id]
        """Ids of what one replica stores."""
        self.earlier_references: list[str] = []
        """The item references before the last, which have no say in the routing."""
        self.sealed_state: str | None = None
        """The digest of the last encrypted compaction item."""
        self.last_reasoning: str | None = None
        """The digest of the last block of reasoning."""
        self.last_translated_reasoning = ""
        """The digest of the last block that a translation sealed, which no pool takes natively."""
        self.has_signed_reasoning = False
        """A pool signed or encrypted it. A translation's seal on plain text does not count."""
        self.size = PromptSize(body)

        self.history = self._read_history()
        self._measure()

    def field(self, name: str, decoder: Decoder[T | None]) -> T | None:
        value = self.fields.get(name)
        return None if value is None else decode(decoder, value, name)

    def reasoning_effort(self) -> str:
        """In lower case. Empty also for one that is no text, which is for the pool to refuse."""
        with suppress(ApiError):
            return self._stated_effort().lower()
        return ""

    def _stated_effort(self) -> str:
        stated = self.field(self._effort_field, _EFFORT)
        return stated.effort if stated else ""

    def _choices(self) -> int:
        """How many replies it asks for, each of up to `max_output_tokens`."""
        return 1

    def release(self, *, keep_place: bool) -> None:
        """Lets go of the body, which every raw value keeps alive. The facts read from it stay."""
        # Where the place cannot be read, the body stays: the reply may never need it.
        with suppress(ApiError):
            self.history.release(keep_place=keep_place)
            self.fields = {}

    def _measure(self) -> None:
        prompt_bytes = sum(len(self.fields.get(name, b"")) for name in self._prompt_fields)
        self.context_tokens = self.size.tokens(prompt_bytes)
        tail = self.history.tail
        is_opening = len(tail) == len(self.history.entries)
        latest_bytes = sum(entry.size() for entry in tail)
        self.history_tokens = 0 if is_opening else self.size.tokens(prompt_bytes, latest_bytes)

    def note_seals(self, seals: list[str | None]) -> None:
        translated = ""
        for seal in filter(None, seals):
            if seal.startswith(SEAL_PREFIX):
                translated = seal
            else:
                self.has_signed_reasoning = True
        self.last_translated_reasoning = translated and digest(translated)
        if (last := unpack(translated)) and last.secret:
            self.has_signed_reasoning = True

    def _read_history(self) -> History:
        raise NotImplementedError

    def _required_entries(self, decoder: Decoder[list[T]]) -> list[T]:
        name = self.history_field
        if name in self.fields and (entries := decode(decoder, self.fields[name], name)):
            return entries
        raise invalid_request(f"The request needs {name}, with at least one entry.", name)

    def _providers_tool(self) -> str:
        """The type of a tool that only Anthropic defines, if the request offers one."""
        return ""

    def system_texts(self) -> list[str]:
        raise NotImplementedError

    def history_without_reasoning(self, until: str) -> list[Any] | None:
        """The history less its reasoning up to the block of this digest; None if it lacks that."""
        return None

    def usage_options(self) -> dict[str, object]:
        """The fields that ask for a stream's usage, where the client did not."""
        return {}

    def output_limits(self, window: int | None, pool_api: Api) -> dict[str, Any]:
        """A lower output limit, where the one asked for would make the pool refuse the request.

        Agents ask for 32,000 tokens or so on every turn, and compacting cannot cure that.
        """
        is_translated = pool_api is not self.api
        default = DEFAULT_MAX_TOKENS if is_translated and pool_api is Api.MESSAGES else 0
        if window is None or self.context_tokens + (self.max_output_tokens or default) <= window:
            return {}
        # Half, because the prompt may be longer than its estimate.
        limit = (window - self.context_tokens) // 2
        if limit < window // 16:
            return {}
        named = [name for name in self._limit_fields if name in self.fields]
        changes: dict[str, Any] = dict.fromkeys(named or self._limit_fields[:1], limit)
        if pool_api is Api.MESSAGES and not is_translated:
            thinking = self.field("thinking", _THINKING) or {}
            # Messages refuses a budget that is not below the limit.
            if isinstance(budget := thinking.get("budget_tokens"), int) and budget >= limit:
                if limit <= _LEAST_THINKING_TOKENS:
                    return {}
                budget = max(_LEAST_THINKING_TOKENS, limit // 2)
                changes["thinking"] = thinking | {"budget_tokens": budget}
        return changes

    def encode(self, changes: dict[str, Any]) -> bytes:
        """The body with these fields replaced. Every other value keeps its bytes and its place."""
        fields: dict[str, Raw | Any] = self.fields | changes
        return msgspec.json.encode(fields)
