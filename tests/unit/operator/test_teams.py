"""The plan for teams' decisions and for Callers."""

from dataclasses import replace

import pytest

from saar_operator.plan._publish.publication import routing_map
from saar_operator.plan._publish.routing import plan_routing
from saar_operator.plan._status.statuses import Evidence, plan_statuses
from saar_operator.plan._team_namespace import TeamNamespace
from saar_operator.status_writer import StatusWriter
from saar_router.cluster._contract.report import CallerFigures, Traffic
from saar_router.cluster._contract.routing_map import CAPACITY_BYTES, read_entries
from saar_router.resources._kinds import Key
from tests.support.manifests import caller
from tests.support.teams import inside
from tests.unit.operator.snapshots import hosted, route, snapshot, stored

PLATFORM = [hosted("open"), hosted("closed", allowedCallers=["find"]), route("general", "open")]


def own(name="own", *pools, namespace="pay", generation=1, **spec):
    item = stored(route(name, *(pools or ["open"]), **spec), generation, f"{namespace}-{name}")
    return inside(namespace, item)


def cluster(*items, namespaces=("pay", "find"), after=None, **seen):
    """Each namespace has a Caller of its name. `seen` replaces what was read of one."""
    teams = {
        place: TeamNamespace(
            {i["metadata"]["name"]: i for i in items if i["metadata"]["namespace"] == place}
        )
        for place in namespaces
    }
    callers = {place: stored(caller(place, namespaces=[place])) for place in namespaces}
    home = [item for item in items if item["metadata"]["namespace"] == "saar"]
    callers |= {item["metadata"]["name"]: item for item in home if item["kind"] == "Caller"}
    return replace(snapshot(*PLATFORM, *home, after=after), callers=callers, teams=teams | seen)


def statuses(found, traffic=None):
    routing, workloads = plan_routing(found), dict.fromkeys(found.pools)
    planned = plan_statuses(Evidence(found, routing, workloads, [], traffic, "now"))
    return {"{namespace}/{name}".format(**item["metadata"]): status for item, status in planned}


def verdict(found, name, kind, traffic=None):
    conditions = statuses(found, traffic)[name]["conditions"]
    return next(f"{c['reason']}: {c['message']}" for c in conditions if c["type"] == kind)


def bulk(kibibytes):
    return [{"headers": {"x": "h" * 1000}}] * kibibytes


def test_routers_from_before_teams_find_no_teams_decision():
    found = cluster(own("general"), own("general", namespace="find"))

    published = routing_map(plan_routing(found), found)

    assert (
        published["data"]["resources.yaml"]
        == (routing_map(plan_routing(snapshot(*PLATFORM)), found)["data"]["resources.yaml"])
    )
    for name in ("general", "pay/general", "find/general"):
        assert read_entries(published)[Key("RoutingDecision", name)].resource().name == name


@pytest.mark.parametrize(
    ("spec", "refusal"),
    [
        ({"matches": [{"regex": "(?=a)"}]}, "Invalid: spec.matches[0].regex: is no RE2"),
        ({"models": ["open"]}, "NameConflict"),
        ({"matches": [{"headers": dict.fromkeys("ab", "h" * 1000)}] * 40}, "65,536 bytes"),
        ({"matches": [{"not": {"regex": r"\pL{900}"}}]}, "50,000 RE2 instructions"),
        ({"matches": [{"allOf": [{"regex": r"\pL{30}"}] * 2}]}, "50,000 RE2 instructions"),
        ({"matches": [{"regex": "a", "keywords": ["b"]}] * 33}, "64 patterns"),
        ({"models": ["a*" * 65]}, "64 patterns"),
        ({"matches": [{"similarTo": ["Hi"]}]}, "NotAllowed"),
        ({"selector": {"calibration": {"configMapKeyRef": {"name": "c", "key": "k"}}}}, "NotAll"),
        ({"selector": {"judge": {"pool": "open", "timeoutSeconds": 0.01}}}, "NotAllowed"),
        ({"session": {"idleTimeoutSeconds": 1e308}}, "idleTimeoutSeconds above 1,000,000,000"),
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing_for_anyone(spec, refusal):
    other = own(namespace="find")
    before = cluster(own(), other)

    after = cluster(own(generation=2, **spec), other, after=before)

    assert plan_routing(after).entries == plan_routing(before).entries
    told = verdict(after, "pay/own", "Accepted")
    assert refusal in told and told.endswith("Generation 1 stays in force")


def test_a_spec_that_was_too_large_to_keep_is_refused():
    item = own()
    del item["spec"]

    assert verdict(cluster(item), "pay/own", "Accepted").startswith("OverQuota")


def test_similar_to_is_open_to_teams_once_the_routers_have_the_model():
    matches = [{"similarTo": ["Hi"]}]
    found = cluster(route("near", "open", matches=matches), own(matches=matches))

    assert "pay/own" in plan_routing(found).decisions


def test_a_newcomer_beyond_the_quota_displaces_no_decision():
    first = [own(f"old-{number}") for number in range(32)]

    found = cluster(own("new"), *first, after=cluster(*first))

    assert list(plan_routing(found).refusals) == [Key("RoutingDecision", "pay/new")]
    assert statuses(found)["saar/pay"]["decisions"] == 32


@pytest.mark.parametrize("platform_kibibytes", [0, 780])
def test_greedy_teams_leave_each_other_and_the_platform_their_room(platform_kibibytes):
    places = [f"team-{number}" for number in range(20)]
    greedy = [
        own(f"d{n}", namespace=place, matches=bulk(5)) for place in places[1:] for n in range(12)
    ]
    before = cluster(*greedy, namespaces=places)
    large = [route(f"p{n}", "open", matches=bulk(60)) for n in range(platform_kibibytes // 60)]
    modest = own(namespace=places[0], matches=bulk(8))

    routing = plan_routing(cluster(*greedy, *large, modest, namespaces=places, after=before))

    assert {"team-0/own", *(item["metadata"]["name"] for item in large)} <= set(routing.decisions)
    assert {refusal.reason for refusal in routing.refusals.values()} == {"OverQuota"}
    assert routing.size <= CAPACITY_BYTES


def test_a_teams_model_name_does_not_keep_the_platform_from_naming_a_pool():
    mine = own(models=["fresh"])

    found = cluster(mine, hosted("fresh"), after=cluster(mine))

    assert "fresh" in plan_routing(found).pools
    assert verdict(found, "pay/own", "Accepted").startswith("NameConflict")


def test_a_decision_goes_with_its_object_or_its_listing_but_not_with_the_operators_rights():
    before = cluster(own())
    closed = cluster(after=before, pay=TeamNamespace(lacking="list routingdecisions"))
    unlisted = cluster(own(), stored(caller("pay"), 2), after=before)

    assert "pay/own" not in plan_routing(cluster(after=before)).decisions
    assert "pay/own" not in plan_routing(unlisted).decisions
    assert verdict(unlisted, "pay/own", "Accepted").startswith("NotListed")
    assert "pay/own" in plan_routing(closed).decisions
    assert "may not list routingdecisions" in verdict(closed, "saar/pay", "NamespacesWatched")


def test_a_pool_that_leaves_the_caller_out_is_named():
    judged = {"type": "Classifier", "judge": {"pool": "closed"}}
    found = cluster(
        own("only", "closed"),
        own("judged", selector=judged),
        own("only", "closed", namespace="find"),
    )
    cause = "closed leaves pay out of its allowedCallers"

    assert verdict(found, "pay/only", "Programmed").endswith(f"since it has no pool: {cause}")
    assert verdict(found, "pay/judged", "ResolvedRefs").endswith(f"skips a pool: {cause}")
    assert verdict(found, "find/only", "ResolvedRefs").startswith("ResolvedRefs")


@pytest.mark.parametrize(
    ("spec", "kind", "reason"),
    [
        ({"namespaces": ["saar"]}, "NamespacesWatched", "OwnNamespace"),
        ({"namespaces": ["pay", "unread"]}, "NamespacesWatched", "Pending"),
        ({"budget": {"amount": 1, "downgradeTo": ["opne"]}}, "ResolvedRefs", "PoolNotFound"),
        ({"budget": {"amount": 1, "downgradeTo": ["closed"]}}, "ResolvedRefs", "PoolNotAllowed"),
        ({"budget": {"amount": -1}}, "Accepted", "Invalid"),
    ],
)
def test_a_callers_mistake_shows_in_its_status(spec, kind, reason):
    assert verdict(cluster(stored(caller("pay", **spec))), "saar/pay", kind).startswith(reason)


@pytest.mark.parametrize(
    ("spent", "amount", "percent", "reason"),
    [(9.999, 10, 99, "WithinBudget"), (10.2, 10, 102, "BudgetSpent"), (0, 0, 100, "BudgetSpent")],
)
def test_spend_is_shown_against_the_budget_and_kept_without_new_figures(
    spent, amount, percent, reason
):
    item = stored(caller("pay", budget={"amount": amount}))
    traffic = Traffic(callers={"pay": CallerFigures(spent, amount, "2027-01-01T00:00:00Z")})

    status = statuses(cluster(item), traffic)["saar/pay"]

    assert (status["traffic"]["spent"], status["traffic"]["spentPercent"]) == (spent, percent)
    assert verdict(cluster(item), "saar/pay", "WithinBudget", traffic).startswith(reason)
    assert statuses(cluster(item | {"status": status}))["saar/pay"] == status
    assert "traffic" not in statuses(cluster(item), traffic)["saar/find"]


def test_an_operator_that_has_yet_to_read_a_namespace_changes_nothing():
    before = cluster(own())
    item = before.callers["pay"] | {"status": statuses(before)["saar/pay"]}

    restarted = cluster(item, after=before, pay=TeamNamespace())

    assert plan_routing(restarted).entries == plan_routing(before).entries
    assert statuses(restarted)["saar/pay"] == item["status"]


async def test_a_team_with_many_new_decisions_shares_the_round_with_the_others():
    written = []

    class Api:
        def within(self, namespace):
            return self

        async def set_status(self, kind, metadata, status):
            written.append(metadata["namespace"])

    items = [*(own(f"d{number}") for number in range(64)), own(namespace="find")]
    planned = [(item, {"conditions": []}) for item in items]

    assert not await StatusWriter(Api()).write(planned, "now", ["pay", "find"])
    assert written == ["pay"] * 16 + ["find"]
