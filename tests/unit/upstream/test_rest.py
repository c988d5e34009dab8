"""How long an endpoint rests."""

import pytest

from saar_router.policy.state import Replica
from saar_router.protocols._faults import Fault
from saar_router.upstream._fleet import rest as module


@pytest.fixture
def rest(monkeypatch):
    monkeypatch.setattr(module, "time", type("Stopped", (), {"monotonic": lambda: 0}))
    return module.Rest("p", Replica("r"))


def state_at(rest, seconds):
    rest.end_if_due(seconds)
    return rest.replica.available, rest.replica.pause_cause


@pytest.mark.parametrize(("asked", "seconds"), [(7, 7), (86400, 300)])
def test_a_limit_lasts_as_long_as_the_pool_asks_within_reason(rest, asked, seconds):
    rest.begin(Fault.RATE_LIMIT, 429, asked)
    assert state_at(rest, seconds - 1) == (False, "rate_limit")
    assert state_at(rest, seconds) == (True, "")


def test_a_limit_without_a_wait_begins_no_rest(rest):
    rest.begin(Fault.RATE_LIMIT, 429, None)
    assert state_at(rest, 0) == (True, "")


def test_an_accounts_rest_doubles_once_for_each_trial_and_its_cause_outlasts_it(rest):
    for seconds in (15, 30, 60, 120, 240, 300):
        for _ in range(3):
            rest.begin(Fault.QUOTA, 402, None)
        assert state_at(rest, seconds - 1) == (False, "quota")
        assert state_at(rest, seconds) == (True, "quota")
    assert state_at(rest, 900) == (True, "")
