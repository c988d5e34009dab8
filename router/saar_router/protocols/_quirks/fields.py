"""The top-level fields of a request, as a provider takes them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from saar_router.protocols.requests.fields import NULL
from saar_router.resources._providers import EFFORTS, Profile
from saar_router.resources.pool import Api

_CHAT_LIMITS = ("max_completion_tokens", "max_tokens")
SAMPLING = frozenset(
    {"temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "logit_bias"}
)
# The router itself writes the last two, and a limit only changes its name.
_UNREMARKABLE = frozenset({*_CHAT_LIMITS, "stream_options", "cache_control"})


def fit_fields(fields: dict[str, Any], api: Api, profile: Profile, model: str) -> None:
    """A value that cannot be read stays, for the pool to refuse."""
    for name in profile.refused_fields.get(api, ()):
        fields.pop(name, None)
    if api is not Api.CHAT:
        return
    if profile.output_limit:
        limits = [fields.pop(name) for name in _CHAT_LIMITS if name in fields]
        if stated := [limit for limit in limits if limit != NULL]:
            fields[profile.output_limit] = stated[0]
    if profile.max_temperature is not None:
        temperature = _value(fields.get("temperature"))
        if isinstance(temperature, int | float) and temperature > profile.max_temperature:
            fields["temperature"] = profile.max_temperature
    if profile.efforts and (effort := _value(fields.get("reasoning_effort"))) in EFFORTS:
        if re.search(profile.models_with_effort, model):
            if effort not in profile.efforts:
                fields["reasoning_effort"] = _nearest(effort, profile.efforts)
        else:
            del fields["reasoning_effort"]


def differences(asked: Mapping[str, Any], sent: Mapping[str, Any]) -> list[str]:
    """In words that quote nothing of the request: only fields that the router knows can differ."""
    return [
        f"{name} is sent as {sent[name]}" if name in sent else f"{name} is left out"
        for name, value in asked.items()
        if sent.get(name) is not value and value != NULL and name not in _UNREMARKABLE
    ]


def _value(field: Any) -> Any:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return msgspec.json.decode(field) if isinstance(field, Raw) else field
    return None


def _nearest(effort: str, taken: tuple[str, ...]) -> str:
    """Of two that are as near, the higher."""
    wanted = EFFORTS.index(effort)
    return min(reversed(taken), key=lambda other: abs(EFFORTS.index(other) - wanted))
