"""ModelPool: one model, what it costs, and where it runs."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from saar_router.resources.base import (
    Amount,
    Count,
    FromText,
    KeyRef,
    Keyword,
    Resource,
    Schema,
    Share,
    Text,
)
from saar_router.resources.vllm import Vllm


class Api(Keyword):
    CHAT = "chat"
    RESPONSES = "responses"
    MESSAGES = "messages"


def _check_base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL such as http://127.0.0.1:8000/v1")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("must hold no credentials, query or fragment; a key goes in apiKey")
    if any(character.isspace() for character in url):
        raise ValueError("must hold no white space")
    return url.rstrip("/")


class Price(Schema):
    input: Amount = 0
    """The price of a million prompt tokens that are not cached."""

    cached_input: Amount = 0
    """The price of a million prompt tokens read from the prefix cache."""

    output: Amount = 0
    """The price of a million generated tokens."""

    cache_write: Amount | None = None
    """The price of a million prompt tokens written to the cache. Left out, the input price."""

    def cost(self, prompt: float, cached: float, completion: float, written: float = 0) -> float:
        """`prompt` includes the tokens that were read from the cache or written to it."""
        write_price = self.input if self.cache_write is None else self.cache_write
        return (
            max(0, prompt - cached - written) * self.input
            + cached * self.cached_input
            + written * write_price
            + completion * self.output
        ) / 1e6


class Supports(Schema):
    images: bool = True
    """Whether the model can see. If not, a turn that must go to it has a note for each image."""

    tools: bool = True
    """Whether the model can call tools. A vllm pool also needs a toolCallParser."""


class ApiKey(Schema):
    env: Text | None = None
    """The router's environment variable that holds the key. Not allowed in a cluster."""

    secret_key_ref: KeyRef | None = None
    """The Secret that holds the key. Works only in a cluster."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.env is None) == (self.secret_key_ref is None):
            raise ValueError("needs exactly one of env and secretKeyRef")
        return self


class External(Schema):
    endpoints: Annotated[
        list[Annotated[Text, AfterValidator(_check_base_url)]], Field(min_length=1, max_length=64)
    ]
    """One base URL for each replica, such as http://127.0.0.1:8000/v1."""

    apis: Annotated[list[Annotated[Api, FromText]], Field(min_length=1, max_length=3)] = [Api.CHAT]
    """The APIs that the endpoints speak. Other requests are translated to the first."""

    api_key: ApiKey | None = None
    """The key sent to the endpoints. Left out, none is sent."""

    system_first_only: bool = False
    """In translated requests, send later system text as user text, for templates that refuse it."""

    omit_fields: Annotated[list[Text], Field(max_length=32)] = []
    """Top-level fields that the router must not write, such as stream_options."""


class Queue(Schema):
    max_wait_seconds: Annotated[float, Field(ge=0, le=3600)] = 120
    """The longest that the router holds a turn. 0 turns holding off, and still places by load."""

    max_requests: Annotated[int, Field(ge=0, le=100_000)] = 1024
    """How many turns may wait in one router process. Beyond it, a turn gets a 429."""


class PoolSpec(Schema):
    model: Text
    """The model name sent upstream."""

    quality: Share = 0.5
    """How good the model is, from 0 to 1, compared with the other pools."""

    price: Price = Price()
    """Prices for a million tokens, in any one currency. Left out, 0."""

    context_length: Annotated[int, Field(ge=1)] | None = None
    """The context window in tokens. Left out, what the backend reports, else unlimited."""

    supports: Supports = Supports()
    """What the model can do. A pool that lacks what a request needs is no candidate for it."""

    queue: Queue | None = None
    """Place sessions by KV cache room, and hold some when there is none. Left out, neither."""

    max_concurrent_requests: Annotated[int, Field(ge=1)] | None = None
    """The most calls in flight on one replica. Others wait within queue's limits. Left out, any."""

    replicas: Count = 1
    """How many replicas of a vllm pool run."""

    drain_timeout_seconds: Count = 600
    """How long a replica that is being removed may keep serving its sessions."""

    cordoned: bool = False
    """Take no new sessions and keep serving locked turns. Sessions leave at a free turn."""

    allowed_callers: Annotated[list[Text], Field(max_length=256)] | None = None
    """The names of the API keys that may use this pool, on every path. Left out, all."""

    vllm: Vllm | None = None
    """Have the operator run the model with vLLM. Exactly one of vllm and external is needed."""

    external: External | None = None
    """Use endpoints that run elsewhere. Exactly one of vllm and external is needed."""

    @model_validator(mode="after")
    def _one_backend(self) -> Self:
        if (self.vllm is None) == (self.external is None):
            raise ValueError("needs exactly one of vllm and external")
        return self

    @property
    def apis(self) -> list[Api]:
        return self.external.apis if self.external else list(Api)

    @property
    def takes_tools(self) -> bool:
        return self.supports.tools and (self.vllm is None or self.vllm.tool_call_parser is not None)

    @property
    def takes_images(self) -> bool:
        return self.supports.images

    @property
    def may_store_responses(self) -> bool:
        return self.vllm is None or self.vllm.responses_store

    def admits(self, caller: str) -> bool:
        return self.allowed_callers is None or caller in self.allowed_callers


class ModelPool(Resource):
    """One model, what it costs, and where it runs."""

    kind: Literal["ModelPool"]
    spec: PoolSpec
