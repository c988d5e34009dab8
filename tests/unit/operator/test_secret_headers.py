"""A header's value takes the same way to the routers as an API key."""

import json

from saar_operator.plan._publish.routing import plan_routing
from saar_router.cluster.assembly import Assembly
from tests.unit.operator.snapshots import FROM_SECRET, hosted, secrets, snapshot
from tests.unit.operator.test_routing import load, published

POOL = hosted(external={"headers": {"x-gateway": FROM_SECRET, "x-team": "platform"}})


async def test_it_reaches_routers_through_the_secret_alone():
    state = snapshot(POOL, secrets=secrets(b"Bearer hush\n"))
    (configuration,) = await load(Assembly(), state)

    assert configuration.pool_keys == {"hosted/x-gateway": "Bearer hush"}
    assert "hush" not in json.dumps(published(state))


async def test_the_pool_is_cordoned_while_the_secret_is_missing():
    before = snapshot(POOL, secrets=secrets(b"hush"))
    (configuration,) = await load(Assembly(), snapshot(POOL, after=before))

    spec = configuration.pools["hosted"].spec
    assert (spec.cordoned, spec.external.headers) == (True, {"x-team": "platform"})


def test_a_value_with_a_line_break_is_refused_without_being_quoted():
    (refusal,) = plan_routing(snapshot(POOL, secrets=secrets(b"hush\nx: 1"))).refusals.values()
    assert refusal.reason == "InvalidSecret"
    assert "hush" not in refusal.message


def test_a_pool_cannot_send_the_routers_environment_away():
    pool = hosted(external={"headers": {"x-leak": {"env": "SAAR_REDIS_URL"}}})
    (refusal,) = plan_routing(snapshot(pool)).refusals.values()
    assert "env is not allowed in a cluster" in refusal.message
