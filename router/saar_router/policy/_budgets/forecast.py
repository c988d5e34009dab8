"""What to reserve for a call, from one caller's earlier calls.

It errs far on the high side. Too much only makes calls wait for each other at the very end of a
budget, while too little lets parallel calls run past it. So no prompt is expected to be cached.
"""

from dataclasses import dataclass
from typing import NamedTuple

from saar_router.resources.pool import Price

UNSTATED_OUTPUT_TOKENS = 4096
_UNFORESEEN_PROMPT_TOKENS = 4096
"""For a first call. A pool may add a template, a system prompt, or what its own tools find."""
_PROMPT_MARGIN = 1.25
_OUTPUT_MARGIN = 1.5
_DEVIATIONS = 16
"""Outputs have a long tail, and the calls that are still open are the long ones."""
_FEW_CALLS = 8
"""With only this many to go by, the output's margin is doubled."""
_LEARNING_RATE = 0.05


class Size(NamedTuple):
    """What is known of a call before it is sent."""

    prompt_tokens: int
    max_output_tokens: int
    """0 when the request states none."""
    choices: int = 1
    """The output limit holds for each."""


@dataclass(slots=True)
class _Usual:
    calls: int = 0
    output_tokens: float = 0
    deviation: float = 0
    """How far an output is from the usual one, on average."""
    unforeseen_tokens: float = 0
    """What the pool counted in the prompt beyond the router's estimate."""


class Forecast:
    def __init__(self) -> None:
        self._usual: dict[tuple[str, int], _Usual] = {}

    def cost(self, pool: str, price: Price, size: Size) -> float:
        prompt: float = size.prompt_tokens
        output: float = size.max_output_tokens or UNSTATED_OUTPUT_TOKENS
        if usual := self._usual.get(_kind(pool, size)):
            prompt += usual.unforeseen_tokens
            ample = _OUTPUT_MARGIN * usual.output_tokens + _DEVIATIONS * usual.deviation
            output = ample * (1 + _FEW_CALLS / usual.calls)
            if size.max_output_tokens:
                # Some pools bill reasoning on top of the limit.
                output = min(output, max(size.max_output_tokens, usual.output_tokens))
        else:
            prompt += _UNFORESEEN_PROMPT_TOKENS
        prompt, output = prompt * _PROMPT_MARGIN, output * size.choices
        return max(price.cost(prompt, 0, output, written) for written in (0, prompt))

    def learn(self, pool: str, size: Size, prompt_tokens: int, output_tokens: int) -> None:
        output_tokens //= size.choices
        usual = self._usual.setdefault(_kind(pool, size), _Usual())
        if usual.calls:
            distance = abs(output_tokens - usual.output_tokens)
            usual.deviation = _mean(usual.deviation, distance, usual.calls)
        usual.calls += 1
        usual.output_tokens = _mean(usual.output_tokens, output_tokens, usual.calls)
        unforeseen = max(0, prompt_tokens - size.prompt_tokens)
        usual.unforeseen_tokens = _mean(usual.unforeseen_tokens, unforeseen, usual.calls)


def _mean(before: float, latest: float, count: int) -> float:
    """The plain mean at first, and later one that forgets."""
    return before + max(_LEARNING_RATE, 1 / count) * (latest - before)


def _kind(pool: str, size: Size) -> tuple[str, int]:
    """The output limit tells kinds of work apart, such as titles from an agent's turns."""
    return pool, min(size.max_output_tokens.bit_length(), 32)
