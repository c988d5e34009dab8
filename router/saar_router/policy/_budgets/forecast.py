"""What to reserve for a call, from one caller's earlier calls.

It errs on the high side. Too much only makes calls wait for each other at the very end of a
budget, while too little lets parallel calls run past it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from saar_router.resources.pool import Price

UNSTATED_OUTPUT_TOKENS = 4096
_OUTPUT_MARGIN = 2
_PROMPT_MARGIN = 1.25
_LEARNING_RATE = 0.1


class Size(NamedTuple):
    """What is known of a call before it is sent."""

    prompt_tokens: int
    max_output_tokens: int
    """0 when the request states none."""
    cached_tokens: int = 0


@dataclass(slots=True)
class _Usual:
    calls: int = 0
    output_tokens: float = 0
    unforeseen_tokens: float = 0
    """What the pool counted in the prompt beyond the router's estimate."""


class Forecast:
    def __init__(self) -> None:
        self._usual: dict[tuple[str, int], _Usual] = {}

    def cost(self, pool: str, price: Price, size: Size) -> float:
        usual, stated = self._usual.get(_kind(pool, size)), size.max_output_tokens
        prompt = size.prompt_tokens * _PROMPT_MARGIN
        output: float = stated or UNSTATED_OUTPUT_TOKENS
        if usual:
            prompt += usual.unforeseen_tokens * _PROMPT_MARGIN
            # A few calls say little about the next, so the margin narrows as they add up.
            margin = _OUTPUT_MARGIN * (1 + 2 / usual.calls)
            output = min(usual.output_tokens * margin, stated or math.inf)
        cached = min(size.cached_tokens, prompt)
        return max(price.cost(prompt, cached, output, written) for written in (0, prompt - cached))

    def learn(self, pool: str, size: Size, prompt_tokens: int, output_tokens: int) -> None:
        usual = self._usual.setdefault(_kind(pool, size), _Usual())
        usual.calls += 1
        rate = max(_LEARNING_RATE, 1 / usual.calls)
        usual.output_tokens += rate * (output_tokens - usual.output_tokens)
        unforeseen = max(0, prompt_tokens - size.prompt_tokens)
        usual.unforeseen_tokens += rate * (unforeseen - usual.unforeseen_tokens)


def _kind(pool: str, size: Size) -> tuple[str, int]:
    """The output limit tells kinds of work apart, such as titles from an agent's turns."""
    return pool, min(size.max_output_tokens.bit_length(), 32)
