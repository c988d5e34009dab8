"""What a pool's 400 teaches about the requests that it takes.

A profile knows a provider, but not each of its models. One has a lower output limit than agents ask
for, and another refuses a temperature. Each says so in words that name the cure.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache
from pydantic.alias_generators import to_snake

from saar_router.protocols.requests.fields import NULL, OBJECT

OUTPUT_LIMIT = "the output limit"
_CHAT_LIMITS = ("max_tokens", "max_completion_tokens")
_LEAST_THINKING_TOKENS = 1024
_REMEMBERED_MODES = 64
# Without these a request still asks for the same answer, in the same form.
_DISPENSABLE = frozenset(
    {"temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed"}
    | {"reasoning", "reasoning_effort", "verbosity", "context_management", "service_tier"}
    | {"store", "user", "metadata", "safety_identifier", "prompt_cache_key"}
)
# Both match only at the start of a message, where no quote of the request can stand.
_REFUSED_FIELD = re.compile(
    r"(?:Unsupported|Unknown) parameter: '(\w+)(?:\.effort)?'"  # OpenAI
    r"|Unsupported value: '(temperature|top_p)'"
    r"|Unrecognized request arguments? supplied: (\w+)"
    r"|`(\w+)` is deprecated for this model"  # Anthropic
    r"|(\w+): Extra inputs are not permitted"
    r'|Invalid JSON payload received\. Unknown name "(\w+)":'  # Gemini
    r"|(?:\{'detail': )?\[\{'type': 'extra_forbidden', 'loc': .'body', '(\w+)'[])]"  # Mistral
    r"|(?:Argument not supported on this model:|Model \S+ does not support parameter) (\w+)"  # xAI
    r"|invalid (temperature|top_p): only \S+ is allowed"  # Moonshot
)
_OUTPUT_CAP = re.compile(
    r"(?:max_tokens: \d+ > (?=\d+, which is the maximum allowed)"  # Anthropic
    r"|max_\w+ is too large: \d+\. This model supports at most "  # OpenAI
    r"|Invalid max_tokens value, the valid range of max_tokens is \[1, "  # DeepSeek
    r"|`max_\w+` must be less than or equal to `"  # Groq
    r"|The maximum tokens you requested exceeds the model limit of )"  # Bedrock
    r"([1-9]\d{1,8})"
)
_REFUSED_BETAS = re.compile(
    r"Unexpected value\(s\) (.+?) for the `anthropic-beta` header|invalid beta flag"
)


class Amendment(NamedTuple):
    """With neither a new name nor a cap, the field is left out."""

    field: str
    new_name: str = ""
    cap: int = 0

    def __str__(self) -> str:
        if self.cap:
            return f"{self.field} is lowered to {self.cap}"
        return f"{self.field} is " + (f"sent as {self.new_name}" if self.new_name else "left out")


def amendment_for(message: str) -> Amendment | None:
    if found := _OUTPUT_CAP.match(message):
        return Amendment(OUTPUT_LIMIT, cap=int(found[1]))
    if found := _REFUSED_FIELD.match(message):
        field = to_snake(found[found.lastindex or 0])
        if field in _CHAT_LIMITS:
            return Amendment(field, next(name for name in _CHAT_LIMITS if name != field))
        return Amendment(field) if field in _DISPENSABLE else None
    return None


def betas_after(message: str, sent: str) -> str:
    """What is left of an anthropic-beta header. Bedrock does not say which value it refuses."""
    found = _REFUSED_BETAS.match(message)
    if found is None:
        return sent
    betas = map(str.strip, sent.split(","))
    return ",".join(beta for beta in betas if found[1] and f"`{beta}`" not in found[1])


class Lessons:
    """The amendments with which one pool has served requests of one API.

    A field may be refused only at some efforts, in some versions or without some beta. So a lesson
    holds for requests in the same mode, and no client takes a field away from the others.
    """

    def __init__(self) -> None:
        self._by_mode: LRUCache[int, tuple[Amendment, ...]] = LRUCache(_REMEMBERED_MODES)

    def amend(
        self, body: bytes, headers: Mapping[str, str], trials: Iterable[Amendment]
    ) -> "Amended":
        """`trials` are what this request's own refusals have asked for."""
        fields: dict[str, Any] = OBJECT.decode(body)
        efforts = (bytes(fields.get(name, b"")) for name in ("reasoning_effort", "reasoning"))
        mode = hash((headers.get("anthropic-version"), headers.get("anthropic-beta"), *efforts))
        amendments = _joined(self._by_mode.get(mode, ()), trials)
        made = tuple(each for each in amendments if _apply(each, fields))
        return Amended(msgspec.json.encode(fields) if made else body, mode, made)

    def keep(self, mode: int, made: Iterable[Amendment]) -> None:
        self._by_mode[mode] = _joined(self._by_mode.get(mode, ()), made)

    def known(self) -> list[Amendment]:
        return list(dict.fromkeys(each for kept in self._by_mode.values() for each in kept))


class Amended(NamedTuple):
    body: bytes
    mode: int
    made: tuple[Amendment, ...]
    """The amendments that changed something."""


def _joined(earlier: Iterable[Amendment], later: Iterable[Amendment]) -> tuple[Amendment, ...]:
    by_field: dict[str, Amendment] = {}
    for amendment in (*earlier, *later):
        by_field.pop(amendment.new_name, None)
        by_field[amendment.field] = amendment
    return tuple(by_field.values())


def _apply(amendment: Amendment, fields: dict[str, Any]) -> bool:
    field, new_name, cap = amendment
    if cap:
        return _lower_limit(fields, cap)
    value = fields.pop(field, None)
    if new_name and value not in (None, NULL) and fields.get(new_name, NULL) == NULL:
        fields[new_name] = value
    return value is not None


def _lower_limit(fields: dict[str, Any], cap: int) -> bool:
    is_lowered = False
    for name in fields.keys() & {*_CHAT_LIMITS, "max_output_tokens"}:
        with suppress(msgspec.DecodeError):
            if msgspec.json.decode(fields[name], type=int) > cap:
                fields[name], is_lowered = cap, True
    # Messages refuses a budget for thinking that is not below the limit.
    with suppress(LookupError, TypeError, msgspec.DecodeError, RecursionError):
        thinking = msgspec.json.decode(fields["thinking"])
        if is_lowered and thinking["budget_tokens"] >= cap:
            thinking["budget_tokens"] = max(_LEAST_THINKING_TOKENS, cap // 2)
            fields["thinking"] = thinking
    return is_lowered
