"""The loads and the hardware that routers are compared on. Times are simulated seconds."""

from dataclasses import dataclass, replace

from benchmarks.fleet.engine import Hardware

REPLICAS = 4
WARM_UP_SECONDS = 600
ARRIVAL_SECONDS = 300
"""Users arrive evenly over this first part of the warm-up."""


@dataclass(frozen=True)
class Case:
    contexts_per_kv: float
    seconds: float
    """With the warm-up."""
    max_wait: float = 300
    first_replicas: int = REPLICAS
    """The others arrive as the warm-up ends."""
    acting_ttl: float = 150
    """Of vllm-router's scheduler, tuned for the case."""

    def users(self, hardware: Hardware, mean_prompt: float) -> int:
        return round(self.contexts_per_kv * REPLICAS * hardware.kv_tokens / mean_prompt)


CASES = {
    "light": Case(0.5, 1500),
    "elastic": Case(0.75, 1500, first_replicas=2),
    "heavy": Case(1.5, 2400),
    "overload": Case(3, 2400, max_wait=600, acting_ttl=60),
}
_BASE = Hardware()
VARIATIONS = {
    "base": _BASE,
    "half-kv": replace(_BASE, kv_tokens=_BASE.kv_tokens // 2),
    "double-kv": replace(_BASE, kv_tokens=_BASE.kv_tokens * 2),
    "slow-prefill": replace(
        _BASE,
        prefill_per_token=_BASE.prefill_per_token * 3,
        prefill_per_token_and_position=_BASE.prefill_per_token_and_position * 3,
    ),
}
