"""The autoscaling rule: up at once, down once fewer replicas would have done for a while.

Its memory is a `Course`, which lives in the operator's process. A new one starts from the
Deployment's count and watches afresh, so a restart can only put a scale-down off.
"""

import math
from dataclasses import dataclass, replace

from saar_operator.plan._verdicts import Verdict
from saar_router.policy._scaling.meter import LIVE_SECONDS
from saar_router.policy._scaling.need import TARGET_FILL, Basis, Need, Wanted, wanted_replicas
from saar_router.resources._autoscaling import Autoscaling

DOWN_SECONDS = 600
"""How long fewer replicas must have been enough, unless idleSeconds is shorter."""

_CAUSES = {
    Basis.IN_USE: "a turn wants the pool",
    Basis.KV_CACHE: "{need.sessions:,} live sessions take {need.tokens:,} tokens of KV cache, "
    "and a replica has {need.replica_tokens:,}",
    Basis.SLOTS: "{turns:,} turns run or wait, and a replica takes {need.replica_slots:,}",
    Basis.WAITING: "at least {need.stuck_turns:,} turns keep waiting",
}
_REASONS = {
    Basis.IN_USE: "TurnWantsPool",
    Basis.KV_CACHE: "SessionsNeedCache",
    Basis.SLOTS: "TurnsNeedSlots",
    Basis.WAITING: "TurnsWait",
}


@dataclass(frozen=True, slots=True)
class Tuning:
    """For the benchmark, which tries other values."""

    fill: float = TARGET_FILL
    down_seconds: float = DOWN_SECONDS


@dataclass(frozen=True, slots=True, kw_only=True)
class Course:
    replicas: int
    why: Verdict
    """Of the last change. Its figures are those of that moment, so that status stays at rest."""
    changed_at: float
    busy_at: float
    """When the pool was last seen loading, or its count rose."""
    heard_at: float
    """When all routers last reported in full."""
    peaks: tuple[tuple[float, int], ...]
    """When each count was last wanted: the oldest first, and each lower than the one before."""


def begin(replicas: int, why: Verdict, now: float) -> Course:
    return Course(
        replicas=replicas,
        why=why,
        changed_at=now,
        busy_at=now,
        heard_at=now,
        peaks=((now, replicas),),
    )


def steer(
    course: Course,
    bounds: Autoscaling,
    need: Need | None,
    now: float,
    *,
    is_loading: bool,
    tuning: Tuning = Tuning(),
) -> Course:
    """Without a `need`, only the bounds move the count. A partial one can only raise it."""
    if is_loading:
        course = replace(course, busy_at=now)
    course = _within(course, bounds, now)
    if need is None:
        return course
    wanted = wanted_replicas(need, tuning.fill)
    window = min(tuning.down_seconds, bounds.idle_seconds)
    course = _noting(course, wanted.replicas, now - window, now, is_whole=not need.is_partial)
    if (count := min(bounds.max_replicas, wanted.replicas)) > course.replicas:
        return _moved(course, count, _REASONS[wanted.basis], _cause(wanted, need), now)
    if need.is_partial:
        return course
    if not need.is_wanted and min(need.idle_seconds, now - course.busy_at) >= bounds.idle_seconds:
        cause = f"no turn has wanted the pool for {bounds.idle_seconds:,} s"
        return _moved(course, bounds.min_replicas, "Idle", cause, now)
    # Only idleness takes the last replica.
    enough = max(1, bounds.min_replicas, course.peaks[0][1])
    if enough < course.replicas:
        return _moved(course, enough, "NeedFell", f"that was enough for {window:,.0f} s", now)
    return course


def _within(course: Course, bounds: Autoscaling, now: float) -> Course:
    if course.replicas < bounds.min_replicas:
        return _moved(course, bounds.min_replicas, "WithinBounds", "that is minReplicas", now)
    if course.replicas > bounds.max_replicas:
        course = replace(course, peaks=((now, bounds.max_replicas),))
        return _moved(course, bounds.max_replicas, "WithinBounds", "that is maxReplicas", now)
    return course


def _noting(course: Course, count: int, oldest: float, now: float, *, is_whole: bool) -> Course:
    # A report covers the sessions of the last minutes. Of the time before, nothing is known.
    if now - course.heard_at > LIVE_SECONDS:
        count = max(count, course.replicas)
    peaks = tuple((at, peak) for at, peak in course.peaks if at > oldest and peak > count)
    heard_at = now if is_whole else course.heard_at
    return replace(course, peaks=(*peaks, (now, count)), heard_at=heard_at)


def _cause(wanted: Wanted, need: Need) -> str:
    return _CAUSES[wanted.basis].format(need=need, turns=math.ceil(need.turns))


def _moved(course: Course, replicas: int, reason: str, cause: str, now: float) -> Course:
    if replicas == course.replicas:
        return course
    why = Verdict(True, reason, f"Scaled from {course.replicas} to {replicas}: {cause}")
    busy_at = now if replicas > course.replicas else course.busy_at
    return replace(course, replicas=replicas, why=why, changed_at=now, busy_at=busy_at)
