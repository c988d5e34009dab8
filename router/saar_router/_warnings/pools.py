"""Warnings about one pool."""

from collections.abc import Iterator
from functools import partial

from saar_router.resources._findings import Finding
from saar_router.resources._kinds import key_of
from saar_router.resources.pool import ModelPool


def pool_warnings(pool: ModelPool, *, in_cluster: bool) -> Iterator[Finding]:
    if pool.spec.vllm and not pool.spec.adapter and not in_cluster:
        message = "a vllm pool has no endpoints outside a cluster"
        yield Finding(subject=key_of(pool), message=message)
    # The API server writes the default in, so 1 may not have been asked for.
    if pool.spec.autoscaling and pool.spec.replicas != 1:
        yield Finding(
            subject=key_of(pool),
            field="spec.replicas",
            message="has no effect beside autoscaling, whether a person or KEDA or an HPA sets it. "
            "Remove one of the two; autoscaling.minReplicas keeps more replicas",
        )
    price = pool.spec.price
    if not price.input or price.cached_input:
        return
    at = partial(Finding, subject=key_of(pool), field="spec.price.cachedInput")
    # The API server writes the default in, so there a 0 that was meant looks like any other.
    if in_cluster:
        yield at(
            message="is 0, which is also its default, so cached prompt tokens count as free. "
            "If they are free, nothing needs to change; "
            f"otherwise set their price, which is {price.input:g} without a discount"
        )
    elif "cached_input" not in price.model_fields_set:
        yield at(
            message="is left out, so cached prompt tokens count as free; "
            f"set their price, which is {price.input:g} without a discount, or 0 if they are free"
        )
