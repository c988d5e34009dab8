"""How many of a pool's replicas an update or an eviction may take at once."""

from typing import Annotated, Self

from pydantic import BeforeValidator, WithJsonSchema, model_validator

from saar_router.resources.base import Schema

_PERCENTAGES = {f"{number}%" for number in range(101)}


def _check_pod_count(value: object) -> object:
    is_count = type(value) is int and value >= 0
    if not is_count and not (isinstance(value, str) and value in _PERCENTAGES):
        raise ValueError("must be a number of replicas, or a percentage such as 25%")
    return value


PodCount = Annotated[
    int | str,
    BeforeValidator(_check_pod_count),
    WithJsonSchema(
        {
            "x-kubernetes-int-or-string": True,
            "minimum": 0,
            "pattern": "^(100|[1-9]?[0-9])%$",
        }
    ),
]


class Rollout(Schema):
    max_surge: PodCount | None = None
    """How many extra replicas an update may start, on spare GPUs, as 1 or 25%. Left out, 0."""

    max_unavailable: PodCount | None = None
    """How many replicas may be missing during an update. Left out, 0 with a maxSurge, else 1."""

    @model_validator(mode="after")
    def _can_proceed(self) -> Self:
        if self.max_unavailable in (0, "0%") and not self.surges:
            raise ValueError("a maxUnavailable of 0 needs a maxSurge above 0")
        return self

    @property
    def surges(self) -> bool:
        return self.max_surge not in (None, 0, "0%")


class Disruption(Schema):
    max_unavailable: PodCount = 1
    """How many replicas may be missing after an eviction, as 1 or 25%. 0 refuses all evictions."""
