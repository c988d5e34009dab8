"""The bounds within which the operator sets a pool's count of replicas."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from saar_router.resources.base import Count, Schema


class Autoscaling(Schema):
    min_replicas: Count = 1
    """The fewest replicas. With 0, an idle pool frees all its GPUs, and a turn wakes it."""

    max_replicas: Annotated[int, Field(ge=1, le=10_000)]
    """The most replicas."""

    idle_seconds: Annotated[int, Field(ge=1, le=604_800)] = 900
    """How long a ready pool goes without a turn before it returns to minReplicas."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError("minReplicas exceeds maxReplicas")
        return self
