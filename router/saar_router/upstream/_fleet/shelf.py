"""What one replica has of its pool's LoRA adapters."""

import asyncio
from dataclasses import dataclass, field
from typing import NamedTuple

from saar_router.resources.pool import PoolSpec


class Lora(NamedTuple):
    """An adapter as vLLM knows it."""

    name: str
    source: str


def lora_of(spec: PoolSpec) -> Lora:
    assert spec.adapter
    return Lora(spec.model, spec.adapter.source)


class Failure(NamedTuple):
    cause: str
    pause: float
    retry_at: float


@dataclass(slots=True)
class Shelf:
    sources: dict[str, str] = field(default_factory=dict)
    """Of the adapters that the replica lists, by name."""
    failures: dict[Lora, Failure] = field(default_factory=dict)
    in_doubt: asyncio.Event = field(default_factory=asyncio.Event)
    """Set to have the replica asked again at once."""

    def holds(self, lora: Lora) -> bool:
        return self.sources.get(lora.name) == lora.source
