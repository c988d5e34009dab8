"""Whom a team's decision steers, from files as a person would write them."""

import pytest
import yaml

from saar_router import api
from saar_router._warnings.review import warnings
from saar_router.resources.files import FileLoad
from tests.support.deciding import TIERS, decided, pool
from tests.support.manifests import caller, decision
from tests.support.teams import inside

PLATFORM = [*TIERS, pool("secret", allowedCallers=["search"]), decision("general", "small")]
TEAMS = [caller("payments", namespaces=["pay"]), caller("search", namespaces=["find"])]


@pytest.fixture
def load(tmp_path):
    def load(*manifests):
        (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(manifests))
        return FileLoad([tmp_path])

    return load


@pytest.fixture
def table_with(load):
    def table_with(*decisions, callers=TEAMS):
        loaded = load(*decisions, *PLATFORM, *callers)
        assert loaded.faults == []
        return api.offline_table(loaded.configuration)

    return table_with


def steered(table, *callers, **facts):
    choices = (decided(table, caller=name, **facts) for name in callers)
    return [f"{c.route.name} {c.pool.name}" if c.route else c.cause for c in choices]


def test_namesakes_steer_their_own_callers_alone(table_with):
    table = table_with(
        inside("pay", decision("general", "large", models=["*"], priority=2**62)),
        inside("find", decision("general", "middle", matches=[{"not": {"callers": ["x"]}}])),
    )

    assert steered(table, "payments", "search", "pay", "") == [
        "pay/general large",
        "find/general middle",
        "general small",
        "general small",
    ]
    assert steered(table, "payments", "search", model="x") == [
        "pay/general large",
        "model_not_found",
    ]


@pytest.mark.parametrize(("priority", "winner"), [(-1, "general small"), (0, "pay/own large")])
def test_priority_ranks_a_team_among_the_platform_and_a_tie_is_the_teams(
    table_with, priority, winner
):
    table = table_with(inside("pay", decision("own", "large", priority=priority)))

    assert steered(table, "payments") == [winner]


def test_a_namespace_may_steer_two_callers_each_within_the_pools_that_allow_it(table_with):
    both = [caller(name, namespaces=["pay"]) for name in ("payments", "search")]
    table = table_with(
        inside("pay", decision("only", "secret")),
        inside("pay", decision("or", "secret", "large", models=["m"], selector={"type": "Static"})),
        callers=both,
    )

    assert steered(table, "payments", "search") == ["general small", "pay/only secret"]
    assert steered(table, "payments", "search", model="m") == ["pay/or large", "pay/or secret"]


def test_a_teams_names_and_examples_are_its_own(table_with):
    matches = [{"similarTo": ["Refund it"]}]
    table = table_with(inside("pay", decision("own", "large", models=["fees"], matches=matches)))

    assert (table.models_of("payments"), table.models_of("search")) == (["auto", "fees"], ["auto"])
    assert decided(table, caller="payments", model="fees").examples == ["Refund it"]
    assert table.examples_of("search") == []


def test_a_teams_catch_all_is_none_for_the_others(load):
    picky = decision("picky", "small", matches=[{"hasTools": True}])
    loaded = load(*TIERS, *TEAMS, picky, inside("pay", decision("all", "small")))

    assert "model auto: has no catch-all" in str(*warnings(loaded.configuration))


def test_a_namespace_means_nothing_until_a_caller_lists_one(load):
    anywhere = inside("pay", decision("own", "large"))
    loaded = load(*TIERS, caller("payments"), anywhere)

    assert steered(api.offline_table(loaded.configuration), "search") == ["own large"]
    assert "already defined" in load(*TIERS, anywhere, decision("own", "small")).faults[0]


def test_beside_teams_a_decision_is_in_no_namespace_the_pools_or_a_listed_one(load):
    pools = [inside("saar", each) for each in TIERS]
    decisions = [inside(place, decision(place, "small")) for place in ("saar", "pay", "pai")]

    loaded = load(*pools, *TEAMS, *decisions)

    assert list(loaded.configuration.decisions) == ["saar", "pay/pay"]
    (fault,) = loaded.faults
    assert fault.endswith(
        "no Caller lists pai, and it is not the pools' namespace; did you mean pay?"
    )
