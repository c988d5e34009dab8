from random import Random

import pytest

from saar_operator.plan._publish.routing import plan_routing
from saar_operator.plan._scaling.courses import (
    UNCHANGED,
    autoscaled_pools,
    merged,
    plan_scales,
    with_count,
)
from saar_operator.plan._scaling.rule import DOWN_SECONDS, begin, steer
from saar_operator.plan._status.events import events_for
from saar_operator.plan._status.pool_status import pool_status
from saar_router.cluster._contract.report import NeedReport
from saar_router.cluster._contract.times import unix_seconds
from saar_router.policy._scaling.need import Need
from saar_router.resources._autoscaling import Autoscaling
from tests.unit.operator.snapshots import local, pod, snapshot

IDLE_SECONDS = 1200
BOUNDS = {"minReplicas": 0, "maxReplicas": 4, "idleSeconds": IDLE_SECONDS}
CREATED = "2026-03-01T12:00:00Z"
STEP = 5


def needing(replicas, **more):
    return Need(is_wanted=True, turns=replicas, replica_slots=1, **more)


def unused(now):
    return Need(idle_seconds=now)


class Timeline:
    def __init__(self, replicas, **bounds):
        self.bounds = Autoscaling(**BOUNDS | bounds)
        self.course, self.now = begin(replicas, UNCHANGED, 0), 0

    def run(self, seconds, need, *, is_loading=False):
        """The count at the end. `need` may be a function of the time."""
        for _ in range(seconds // STEP):
            self.now += STEP
            present = need(self.now) if callable(need) else need
            self.course = steer(self.course, self.bounds, present, self.now, is_loading=is_loading)
        return self.course.replicas


def test_it_rises_at_once_and_falls_to_the_most_that_was_lately_wanted():
    pool = Timeline(1)
    assert pool.run(STEP, needing(9)) == 4
    assert pool.course.why.message.startswith("Scaled from 1 to 4: 9 turns run or wait")
    assert pool.run(100, needing(1)) == 4
    assert pool.run(STEP, needing(3)) == 4
    assert pool.run(DOWN_SECONDS - 100, needing(1)) == 3
    assert pool.run(100, needing(1)) == 1


@pytest.mark.parametrize("least", [0, 2])
def test_an_idle_pool_returns_to_its_minimum(least):
    pool = Timeline(4, minReplicas=least)
    assert pool.run(IDLE_SECONDS - STEP, unused) == max(1, least)
    assert pool.run(STEP, unused) == least


def test_idleness_counts_from_readiness():
    pool = Timeline(0, idleSeconds=60)
    assert pool.run(STEP, needing(1)) == 1
    assert pool.run(1000, unused, is_loading=True) == 1
    assert pool.run(60 - STEP, unused) == 1
    assert pool.run(STEP, unused) == 0


@pytest.mark.parametrize("need", [None, Need(idle_seconds=1e6, is_partial=True)])
def test_it_removes_nothing_without_a_whole_report_nor_right_after_one_returns(need):
    pool = Timeline(3)
    assert pool.run(3 * IDLE_SECONDS, need) == 3
    assert pool.run(DOWN_SECONDS - STEP, needing(1)) == 3
    assert pool.run(2 * STEP, needing(1)) == 1


def test_a_partial_report_still_wakes_a_pool():
    assert Timeline(0).run(STEP, needing(1, is_partial=True)) == 1


def test_new_bounds_hold_without_a_report():
    assert (Timeline(9).run(STEP, None), Timeline(0, minReplicas=2).run(STEP, None)) == (4, 2)


@pytest.mark.parametrize("seed", range(5))
def test_the_count_always_covers_the_recent_need_within_the_bounds(seed):
    random, pool, wanted = Random(seed), Timeline(1, minReplicas=1), []
    for _ in range(60):
        wanted.append(random.choice([1, 1, 1, 1, 1, 2, 2, 3, 7]))
        count = pool.run(DOWN_SECONDS // 4, needing(wanted[-1]))
        assert count == min(4, max(wanted[-4:]))


def test_the_routers_reports_are_not_added_up():
    both = merged([needing(2, idle_seconds=1), needing(3, idle_seconds=4)])
    assert (both.turns, both.idle_seconds, both.is_partial) == (3, 1, False)
    assert merged([needing(2), None]).is_partial
    assert merged([None]) is merged([]) is None


def deployment(replicas):
    progress = {"observedGeneration": 1, "updatedReplicas": replicas, "readyReplicas": replicas}
    return {"metadata": {"generation": 1}, "spec": {"replicas": replicas}, "status": progress}


def loading(**container):
    found = pod(ready=False, **container)
    found["metadata"]["creationTimestamp"] = CREATED
    return found


class Operator:
    """One that has just started, and finds the pool with this many replicas."""

    def __init__(self, replicas, pods=(), status=None, **bounds):
        self.item = local(vllm={"startupTimeoutSeconds": 300}, autoscaling=BOUNDS | bounds)
        self.item |= {"status": status} if status else {}
        self.seen = snapshot(self.item, deployments={"qwen": deployment(replicas)}, pool_pods=pods)
        self.routing, self.scales, self.now = plan_routing(self.seen), {}, 0
        self.pools = autoscaled_pools(self.routing, self.seen)

    def run(self, seconds, need):
        for _ in range(seconds // STEP):
            present = need(self.now) if callable(need) else need
            reports = [present and NeedReport({"qwen": present})]
            clock = unix_seconds(CREATED) + self.now
            self.scales = plan_scales(self.scales, self.pools, self.seen, reports, self.now, clock)
            self.now += STEP
        return with_count(self.pools[0], self.scales["uid-qwen"]).spec.replicas

    def status(self):
        scale = self.scales["uid-qwen"]
        workload, pods = deployment(scale.course.replicas), self.seen.pool_pods
        found = pool_status(self.item, self.routing, workload, pods, [], CREATED, scale)
        return found.model_dump(exclude_none=True)

    def says(self, kind):
        self.item["status"] = self.status()
        (found,) = (each for each in self.item["status"]["conditions"] if each["type"] == kind)
        return found["status"], found["reason"]


@pytest.mark.parametrize(
    ("pods", "lives"),
    [
        ([], 300),
        ([loading()], 300),
        ([loading(state={"running": {"startedAt": "2026-03-01T12:10:00Z"}})], 900),
        ([loading(state={"waiting": {"reason": "ContainerCreating"}})], 2100),
        ([loading(restartCount=3, state={"running": {"startedAt": "2026-03-01T12:10:00Z"}})], 300),
    ],
)
def test_a_loading_replica_lives_until_its_startup_timeout(pods, lives):
    operator = Operator(1, pods, idleSeconds=10)
    assert operator.run(lives, unused) == 1
    assert operator.run(20, unused) == 0


def test_a_restart_keeps_the_count_and_the_status():
    first = Operator(1, [pod()])
    assert first.run(STEP, needing(3)) == 3
    first.says("Ready")
    second = Operator(3, [pod()], first.status())
    assert second.run(DOWN_SECONDS, needing(1)) == 3
    assert second.status() == first.status()


def test_status_says_what_the_pool_does_and_why():
    empty = Operator(0)
    empty.run(STEP, unused)
    assert empty.says("Ready") == ("False", "Asleep")
    empty.run(STEP, needing(1))
    assert empty.says("Ready") == ("False", "Waking")
    assert empty.says("Autoscaled") == ("True", "TurnWantsPool")
    empty.run(30, None)
    assert empty.says("Autoscaled") == ("False", "NoReport")

    busy = Operator(1, [pod()])
    busy.run(STEP, needing(1))
    assert busy.says("Ready") == ("True", "ReplicasReady")
    busy.run(STEP, needing(5))
    assert busy.says("Ready") == ("True", "ScalingUp")
    assert busy.says("Autoscaled") == ("False", "AtMaxReplicas")
    assert busy.status()["wantedReplicas"] == 4
    busy.item["metadata"]["generation"] += 1
    assert busy.says("Ready") == busy.says("Ready") == ("False", "Starting")


def test_each_change_of_the_count_makes_one_event():
    operator, messages = Operator(1, [pod()]), []
    for replicas in (1, 2, 2, 3):
        operator.run(STEP, needing(replicas))
        status = operator.status()
        events = events_for(operator.item, status, CREATED)
        messages += [each["message"][:18] for each in events if "Scaled" in each["message"]]
        operator.item["status"] = status
    assert messages == ["Scaled from 1 to 2", "Scaled from 2 to 3"]
