"""ModelPool: one model, what it costs, and where it runs."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from pydantic.alias_generators import to_camel

from saar_router.resources._adapter import SETTINGS_OF_THE_BASE, Adapter
from saar_router.resources._api import Api as Api
from saar_router.resources._autoscaling import Autoscaling
from saar_router.resources._disruption import Disruption
from saar_router.resources._external import ApiKey as ApiKey
from saar_router.resources._external import External as External
from saar_router.resources._providers import PROFILES, Profile, Provider
from saar_router.resources.base import (
    Amount,
    Count,
    Resource,
    Schema,
    Share,
    Text,
    _DefaultOnRead,
)
from saar_router.resources.vllm import Vllm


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

    supports: Annotated[Supports, _DefaultOnRead] = Supports()
    """What the model can do. A pool that lacks what a request needs is no candidate for it."""

    queue: Queue | None = None
    """Place sessions by KV cache room, and hold some when there is none. Left out, neither."""

    max_concurrent_requests: Annotated[int, Field(ge=1)] | None = None
    """The most calls in flight on one replica. Others wait within queue's limits. Left out, any."""

    replicas: Count = 1
    """How many replicas of a vllm pool run. Unused with autoscaling."""

    autoscaling: Autoscaling | None = None
    """Have the operator set a vllm pool's count by what its sessions need. Left out, replicas."""

    drain_timeout_seconds: Count = 600
    """How long a replica that is being removed may keep serving its sessions."""

    disruption: Disruption | None = None
    """What evictions, as in a node drain, may take of a vllm pool. Left out, one replica."""

    cordoned: bool = False
    """Take no new sessions and keep serving locked turns. Sessions leave at a free turn."""

    allowed_callers: Annotated[list[Text], Field(max_length=256)] | None = None
    """The names of the API keys that may use this pool, on every path. Left out, all."""

    vllm: Vllm | None = None
    """Have the operator run the model with vLLM. A pool needs this, external or adapter."""

    external: External | None = None
    """Use endpoints that run elsewhere. A pool needs this, vllm or adapter."""

    adapter: Adapter | None = None
    """Serve a LoRA adapter on another pool's replicas. A pool needs this, vllm or external."""

    @model_validator(mode="after")
    def _one_backend(self) -> Self:
        if sum(backend is not None for backend in (self.vllm, self.external, self.adapter)) != 1:
            raise ValueError("needs exactly one of vllm and external, or else adapter")
        for field in SETTINGS_OF_THE_BASE if self.adapter else ():
            if getattr(self, field):
                raise ValueError(f"an adapter shares its base's {to_camel(field)}; set it there")
        if self.disruption and not self.vllm:
            raise ValueError("disruption needs vllm, since only the operator's pods are evicted")
        return self

    @model_validator(mode="after")
    def _scales_own_replicas(self) -> Self:
        if self.autoscaling and self.vllm is None:
            raise ValueError("autoscaling needs vllm")
        return self

    @property
    def apis(self) -> list[Api]:
        return self.external.apis if self.external else list(Api)

    @property
    def profile(self) -> Profile:
        return self.external.profile if self.external else PROFILES[Provider.VLLM]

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
