"""How long a pool has been failing, which decides when `Reroute` frees a tool loop."""

from types import SimpleNamespace

import pytest

from saar_router.upstream._fleet import fleet as module
from tests.support.deciding import table_of
from tests.support.manifests import pool


@pytest.mark.parametrize(("quiet", "failing"), [(30, 30), (3600, 0)])
def test_two_failures_are_one_outage_only_when_close_together(monkeypatch, quiet, failing):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    pools = table_of(pool("p", "http://127.0.0.1:1/v1")).pools
    fleet, limited = module.Fleet(), pools["p"]
    fleet.configure(SimpleNamespace(pool_keys={}), pools)

    for clock.now in (0, quiet):
        fleet.refresh()
        fleet.failed(limited, limited.replicas[0], "429", ejects=False)

    assert limited.failing_seconds == failing
