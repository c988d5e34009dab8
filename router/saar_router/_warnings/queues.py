"""Warnings about a pool's queue and a decision's overflow."""

from collections.abc import Iterator, Mapping

from saar_router.resources._findings import Finding
from saar_router.resources._kinds import key_of
from saar_router.resources.decision import RoutingDecision
from saar_router.resources.pool import ModelPool, Queue

CLIENT_PATIENCE_SECONDS = 300
_LONGEST_SAFE_WAIT_SECONDS = 280
"""The headers of a stream follow up to --header-hold later."""


def queue_warnings(pool: ModelPool) -> Iterator[Finding]:
    queue = None if pool.spec.adapter else pool.spec.queue
    if queue and queue.max_wait_seconds > _LONGEST_SAFE_WAIT_SECONDS:
        yield Finding(
            subject=key_of(pool),
            field="spec.queue.maxWaitSeconds",
            message=f"is longer than clients wait: Claude Code hangs up after "
            f"{CLIENT_PATIENCE_SECONDS} s without an answer, and sends the turn again. "
            f"Set it to {_LONGEST_SAFE_WAIT_SECONDS} or less",
        )


def overflow_warnings(
    decision: RoutingDecision, pools: Mapping[str, ModelPool]
) -> Iterator[Finding]:
    refs = decision.spec.model_refs
    for ref in refs:
        if ref.overflow_after_seconds is None or ref.name not in pools:
            continue
        spec = pools[ref.name].spec
        limit = (spec.queue or Queue()).max_wait_seconds
        if not spec.queue and not spec.max_concurrent_requests:
            why = "the pool has neither queue nor maxConcurrentRequests"
        elif not any(other.fallback for other in refs if other is not ref):
            why = "no other pool of this decision may be a fallback"
        elif spec.max_concurrent_requests is None and (
            not limit or ref.overflow_after_seconds > limit
        ):
            why = "the pool's queue.maxWaitSeconds ends the wait sooner"
        else:
            continue
        message = f"overflowAfterSeconds on {ref.name} has no effect, as {why}"
        yield Finding(subject=key_of(decision), message=message)
