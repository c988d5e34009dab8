"""The states that only Kubernetes brings about, and the findings that need minutes of traffic."""

from types import SimpleNamespace

import msgspec
import pytest

from saar_router.policy.state import Pool, Replica
from saar_router.protocols._faults import Fault
from saar_router.resources.parsing import parse_resource
from saar_router.server._callers.access import ANYONE
from saar_router.server._dashboard.fleet.report import FleetReport
from saar_router.server._dashboard.fleet.sample import PoolSample, Sample, Turns
from saar_router.server._dashboard.fleet.watch import Watch
from saar_router.upstream._calls.dispatcher import Dispatcher
from saar_router.upstream._fleet.fleet import Fleet
from saar_router.upstream._queue.needs import Needs
from tests.support.manifests import pool


class Site:
    def __init__(self, board=None, **spec):
        own = Pool("own", parse_resource(pool("own", vllm={}, **spec)).spec)
        self.fleet = Fleet()
        self.fleet.configure(SimpleNamespace(pool_keys={}), {"own": own})
        self.dispatcher = Dispatcher(None, self.fleet)
        self.watch = Watch(self.dispatcher, board, list)

    def has(self, *replicas):
        self.fleet.discover({"own": [Replica(n, f"http://{n}/v1", **f) for n, f in replicas]})

    async def view(self):
        current, needs = await self.watch.current(), Needs(self.dispatcher, None)
        return FleetReport(self.watch, current, self.dispatcher, needs, ANYONE).view().pools["own"]


@pytest.mark.parametrize(
    ("spec", "state", "findings"),
    [
        ({"autoscaling": {"minReplicas": 0, "maxReplicas": 2}}, "asleep", []),
        (
            {"autoscaling": {"minReplicas": 1, "maxReplicas": 2}},
            "starting",
            ["It is waking, and has no replica yet."],
        ),
        ({}, "down", ["It has no replicas."]),
    ],
)
async def test_a_pool_without_replicas(spec, state, findings):
    view = await Site(**spec).view()

    assert (view.state, view.findings) == (state, findings)


async def test_a_pod_that_was_never_ready_is_starting_and_one_that_was_is_down():
    site = Site()
    site.has(("old", {}), ("leaving", {}))
    site.has(
        ("old", {"healthy": False}), ("leaving", {"draining": True}), ("new", {"healthy": False})
    )

    view = await site.view()

    assert [(r.state, bool(r.since)) for r in view.replicas] == [
        ("down", True),
        ("draining", False),
        ("starting", True),
    ]
    assert view.findings[0] == "1 of 3 replicas is down: Kubernetes says that its pod is not ready."


async def test_a_rest_shows_although_an_earlier_call_ended_well():
    site = Site()
    site.has(("only", {}))
    health = site.fleet.health["own", "only"]
    health.troubles.failed(Fault.RATE_LIMIT, 429, "")
    health.rest.begin(Fault.RATE_LIMIT, 429, 60)
    health.call_succeeded()

    assert (await site.view()).findings == ["Its replica is resting: its rate limit is reached."]


async def test_slower_replies_and_a_colder_cache_are_found_in_other_routers_samples():
    def post(first_byte_ms, cached):
        turns = Turns(10, 0, 10 * first_byte_ms, 0, 1000, cached)
        return msgspec.msgpack.encode(Sample("other", {"own": PoolSample(turns)}))

    async def trade(*_):
        posts = [(2000, post(1, 0)), (300, post(500, 900)), (200, b"\xc1"), (20, post(4000, 300))]
        return "cursor", posts

    site = Site(SimpleNamespace(trade=trade))
    site.has(("only", {}))

    view = await site.view()

    assert view.findings == [
        "Replies begin after 4.0 s, against 0.5 s earlier.",
        "Cache hits have fallen from 90% to 30%.",
    ]
    assert list(filter(None, view.history.first_byte_ms)) == [500, 4000]
