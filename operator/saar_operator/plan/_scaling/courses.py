"""Applies the rule to each autoscaled pool of a namespace."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from saar_operator.plan._publish.routing import Routing
from saar_operator.plan._scaling.rule import Course, begin, steer
from saar_operator.plan._verdicts import Verdict
from saar_operator.plan._workloads.naming import workload_name
from saar_operator.plan.snapshot import Snapshot
from saar_router.cluster._contract.pods import condition, is_ready, is_terminating, vllm_status
from saar_router.cluster._contract.report import NeedReport
from saar_router.cluster._contract.times import unix_seconds
from saar_router.cluster._kube.kinds import MODEL_POOL, Object
from saar_router.policy._scaling.need import Need, wanted_replicas
from saar_router.resources._autoscaling import Autoscaling
from saar_router.resources._kinds import Key
from saar_router.resources.pool import ModelPool

AUTOSCALED = "Autoscaled"
"""The condition that says why the pool has its count."""
UNCHANGED = Verdict(True, "Unchanged", "The count has not had to change")

_PULL_SECONDS = 1800
_PATIENT_SECONDS = 10
"""One late answer is not worth a status write and an event."""
_NO_REPORT = Verdict(
    False,
    "NoReport",
    "Not every router reports this pool's need in full, so no replica is removed. "
    "Check the routers, Redis and the operator's log",
)


class Scale(NamedTuple):
    course: Course
    verdict: Verdict

    @property
    def shown(self) -> tuple[int, Verdict]:
        return self.course.replicas, self.verdict


def autoscaled_pools(routing: Routing, snapshot: Snapshot) -> list[ModelPool]:
    """Without those whose latest generation is refused, since nothing is applied for them."""
    return [
        pool
        for name, pool in routing.pools.items()
        if pool.spec.autoscaling
        and name in snapshot.pools
        and Key(MODEL_POOL.name, name) not in routing.refusals
    ]


def with_count(pool: ModelPool, scale: Scale | None) -> ModelPool:
    """The pool as its objects are built from it. The stored one is never written."""
    if scale is None:
        return pool
    spec = pool.spec.model_copy(update={"replicas": scale.course.replicas})
    return pool.model_copy(update={"spec": spec})


def plan_scales(
    before: Mapping[str, Scale],
    pools: Sequence[ModelPool],
    snapshot: Snapshot,
    reports: Sequence[NeedReport | None],
    now: float,
    unix_time: float,
) -> dict[str, Scale]:
    """By the pool's UID. `now` is by a clock that never jumps; pods' ages need `unix_time`."""
    scales = {}
    for pool in pools:
        bounds, uid = pool.spec.autoscaling, pool.metadata.uid or ""
        assert bounds
        course = before[uid].course if uid in before else _resumed(pool, snapshot, now)
        need = merged([report.pools.get(pool.name) if report else None for report in reports])
        is_loading = _is_loading(pool, snapshot, course, now, unix_time)
        course = steer(course, bounds, need, now, is_loading=is_loading)
        scales[uid] = Scale(course, _verdict(course, bounds, now))
    return scales


def _verdict(course: Course, bounds: Autoscaling, now: float) -> Verdict:
    if now - course.heard_at > _PATIENT_SECONDS:
        return _NO_REPORT
    if course.peaks[0][1] > bounds.max_replicas == course.replicas:
        message = f"{course.why.message}. More were needed lately than maxReplicas allows"
        return Verdict(False, "AtMaxReplicas", message)
    return course.why


def merged(needs: Sequence[Need | None]) -> Need | None:
    """Each router reports for all, some a moment later than others. So nothing is added up."""
    known = [need for need in needs if need]
    if not known:
        return None
    return replace(
        max(known, key=lambda need: wanted_replicas(need).replicas),
        idle_seconds=min(need.idle_seconds for need in known),
        is_partial=len(known) < len(needs) or any(need.is_partial for need in known),
    )


def _resumed(pool: ModelPool, snapshot: Snapshot, now: float) -> Course:
    deployment = snapshot.deployments.get(workload_name(pool.name))
    stated = condition(snapshot.pools[pool.name], AUTOSCALED)
    why = UNCHANGED
    if stated.get("status") == "True":
        why = Verdict(True, stated["reason"], stated["message"])
    return begin(deployment["spec"]["replicas"] if deployment else 0, why, now)


def _is_loading(
    pool: ModelPool, snapshot: Snapshot, course: Course, now: float, unix_time: float
) -> bool:
    """Whether the pool has no ready replica, and one may yet start in time."""
    assert pool.spec.vllm
    pods = [pod for pod in snapshot.pods_of(pool.name) if not is_terminating(pod)]
    if not course.replicas or any(map(is_ready, pods)):
        return False
    timeout = pool.spec.vllm.startup_timeout_seconds
    if not pods:
        return now - course.changed_at < timeout
    return any(unix_time - _began_to_load(pod) < timeout for pod in pods)


def _began_to_load(pod: Object) -> float:
    """A restart gives no new time, or a crashing model would keep its GPUs for good."""
    status = vllm_status(pod)
    state = status.get("state", {})
    started = None if status.get("restartCount") else state.get("running", {}).get("startedAt")
    began = unix_seconds(started or pod["metadata"]["creationTimestamp"])
    is_pulling: bool = state.get("waiting", {}).get("reason") == "ContainerCreating"
    return began + _PULL_SECONDS * is_pulling
