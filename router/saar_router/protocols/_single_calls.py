"""Embeddings and text completions: calls that belong to no conversation, and are never translated.

Their errors, streams and usage have the shape of chat's.
"""

from typing import Any, ClassVar

from saar_router.policy.state import Pool
from saar_router.protocols._reported import MAX_PLAUSIBLE_TOKENS
from saar_router.protocols.errors import invalid_request
from saar_router.protocols.passage import Passage
from saar_router.protocols.replies.chat import ChatReply
from saar_router.protocols.requests import Request
from saar_router.protocols.requests.chat import _STREAM_OPTIONS, ChatRequest
from saar_router.protocols.requests.fields import ARRAY, LIMIT, decode
from saar_router.protocols.requests.history import History
from saar_router.resources.pool import Api

_DEFAULT_COMPLETION_TOKENS = 16


class _CompletionReply(ChatReply):
    def _identify(self, response_id: str | None) -> None:
        """No later request can refer to it, so it needs no owner."""
        self.response_id = self.response_id or response_id or ""


class _EmbeddingsReply(_CompletionReply):
    def read_body(self, body: bytes) -> None:
        super().read_body(body)
        self.reported.completion = 0


class SingleCall(ChatRequest):
    """It has one prompt or a batch of them, each as text or as token ids."""

    name: ClassVar[str]
    """Its path, and its trace's `api`."""
    reply: ClassVar[type[ChatReply]]

    def _read_history(self) -> History:
        self._stream_options = self.field("stream_options", _STREAM_OPTIONS) or {}
        self._seals, self.state_ids, self.has_tools = {}, [], False
        return History([])

    def _measure(self) -> None:
        name = self.history_field
        stated = bytes(self.fields.get(name, b""))
        if not stated.startswith((b'"', b"[")):
            raise invalid_request(f"The request needs {name}, as text or a list.", name)
        is_batch = stated.startswith(b"[") and not stated[1:64].lstrip()[:1].isdigit()
        prompts = map(bytes, decode(ARRAY, stated, name)) if is_batch else [stated]
        sizes = [self._tokens_of(prompt) for prompt in prompts]
        self.context_tokens, self.history_tokens = sum(sizes), 0
        self.longest_tokens = max(sizes, default=0)
        """Of one prompt. Each has the pool's window to itself."""
        self._prompts = len(sizes)

    def _tokens_of(self, prompt: bytes) -> int:
        if prompt.startswith(b"["):
            return prompt.count(b",") + 1
        return max(1, self.size.tokens(self.body_bytes) * len(prompt) // self.body_bytes)

    def _choices(self) -> int:
        """Its `max_output_tokens` is for all of them together."""
        return 1

    def system_texts(self) -> list[str]:
        return []

    def output_limits(self, window: int | None, pool_api: Api) -> dict[str, Any]:
        return {}


class _Embeddings(SingleCall):
    name, history_field, reply = "embeddings", "input", _EmbeddingsReply

    def __init__(self, body: bytes) -> None:
        super().__init__(body)
        self.stream, self.max_output_tokens = False, 0


class _Completions(SingleCall):
    name, history_field, reply = "completions", "prompt", _CompletionReply

    def __init__(self, body: bytes) -> None:
        super().__init__(body)
        copies = max(1, *(self.field(name, LIMIT) or 1 for name in ("n", "best_of")))
        each = self.max_output_tokens or _DEFAULT_COMPLETION_TOKENS
        self.max_output_tokens = min(each * copies * self._prompts, MAX_PLAUSIBLE_TOKENS)


SINGLE_CALLS: dict[str, type[SingleCall]] = {
    f"/v1/{kind.name}": kind for kind in (_Embeddings, _Completions)
}


class SinglePassage(Passage):
    def __init__(self, request: SingleCall, pool: Pool) -> None:
        super().__init__(request, pool)
        self.path, self.reply = f"/{request.name}", request.reply()

    def _api_for(self, request: Request, pool: Pool) -> Api:
        return Api.CHAT

    def _write(self, request: Request, pool: Pool, foreign_until: str) -> bytes:
        spec = pool.spec
        refused = {*spec.profile.refused_fields.get(Api.CHAT, ())}
        refused.update(spec.external.omit_fields if spec.external else ())
        options = {} if "stream_options" in refused else request.usage_options()
        self._hides_usage = bool(options)
        return request.encode({"model": spec.model, **options})
