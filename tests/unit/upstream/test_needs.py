from types import SimpleNamespace

import pytest

from saar_router.policy._scaling.need import wanted_replicas
from saar_router.upstream._queue.needs import Needs
from tests.support.deciding import pool, table_of


@pytest.mark.parametrize(
    ("is_held", "has_failed", "wanted"), [(True, False, 2), (False, True, 2), (False, False, 1)]
)
def test_a_wait_for_an_adapter_to_load_asks_for_no_more_replicas(is_held, has_failed, wanted):
    pools = table_of(pool("base", queue={})).pools
    base = pools["base"]
    adapter = SimpleNamespace(replicas=base.replicas * is_held, load_failed=has_failed)
    admission = SimpleNamespace(line=["a turn"], peers=SimpleNamespace(waiting=0))
    dispatcher = SimpleNamespace(
        meters={},
        queues={"base": SimpleNamespace(admission=admission)},
        fleet=SimpleNamespace(adapters={"base": [adapter]}),
    )
    needs = Needs(dispatcher, None)
    needs.follow(pools)
    meter = dispatcher.meters["base"]
    meter.open("session", 10, 0)
    for now in range(60):
        needs._look(base, meter, now)
    assert wanted_replicas(meter.need(60)).replicas == wanted
