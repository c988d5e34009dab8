import pytest

from benchmarks.outcomes import difference_coverage, rate_coverage
from saar_router._outcomes.intervals import newcombe, wilson
from saar_router._outcomes.report import report
from saar_router._outcomes.stores.contract import Row, Sums
from saar_router.policy.routes import RoutingTable
from saar_router.resources._teams import of_team
from saar_router.resources.configuration import Configuration
from saar_router.resources.parsing import parse_resource
from tests.support.deciding import pool, table_of
from tests.support.manifests import caller, decision

HOLDOUT = decision("holdout", "a", priority=9, matches=[{"sessionShare": 0.05}])
ROUTED = decision("routed", "a")
REVIEW = decision("review", "a", priority=1, matches=[{"keywords": ["review"]}])


def entry(name, successes, rated, pool="a", selector="Static", sessions=None, caller=""):
    sums = Sums(sessions or rated, 2 * (sessions or rated), rated, successes)
    return Row("2026-01-01", caller, name, selector, pool, "model"), sums


def reported(entries, *decisions, by=("decision", "pool")):
    return report(entries, by, table_of(pool("a"), *decisions))


def test_the_intervals_are_those_of_newcombes_papers():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert newcombe((56, 70), (48, 80)) == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.75])
@pytest.mark.parametrize("rated", [10, 60])
def test_the_intervals_hold_the_truth_about_95_times_in_100(rate, rated):
    assert 0.91 < rate_coverage(rate, rated, runs=1000) < 0.99
    assert 0.92 < difference_coverage(rate, rated, 0.6, 40, runs=1000) < 0.98


@pytest.mark.parametrize(
    ("successes", "better", "words"),
    [
        (
            90,
            "holdout",
            "holdout is better than routed: the success rate of holdout is 12.1 to 25.3",
        ),
        (40, "routed", "routed is better than holdout"),
        (75, None, "The data cannot tell yet whether holdout or routed is better"),
    ],
)
def test_a_decision_is_better_only_if_the_interval_says_so(successes, better, words):
    entries = [entry("holdout", successes, 100), entry("routed", 700, 1000)]
    (comparison,) = reported(entries, HOLDOUT, ROUTED)["comparisons"]

    assert (comparison.better, comparison.same_tasks) == (better, True)
    assert comparison.difference == pytest.approx(successes / 100 - 0.7)
    assert comparison.text.startswith(words)


@pytest.mark.parametrize(
    ("rated", "better", "words"),
    [(1, None, "holdout has only 1 rating."), (4, None, "only 4 ratings"), (5, "routed", "higher")],
)
def test_a_canarys_first_failures_are_no_verdict(rated, better, words):
    entries = [entry("holdout", 0, rated), entry("routed", 90, 100)]
    (comparison,) = reported(entries, HOLDOUT, ROUTED)["comparisons"]

    assert comparison.better == better
    assert words in comparison.text


@pytest.mark.parametrize(
    ("names", "view", "is_fair"),
    [
        (("pay/holdout", "routed"), None, False),
        (("pay/holdout", "routed"), "pay", True),
        (("holdout", "pay/routed"), None, False),
        (("holdout", "pay/routed"), "pay", True),
        (("pay/holdout", "pay/routed", "shop/holdout"), None, True),
        (("holdout", "routed", "shop/routed"), "pay", True),
    ],
)
def test_a_teams_decision_is_no_fair_match_for_one_that_serves_everyone(names, view, is_fair):
    def named(name):
        team, _, own = name.rpartition("/")
        resource = parse_resource(HOLDOUT if own == "holdout" else ROUTED)
        return of_team(resource, team) if team else resource

    teams = {name: parse_resource(caller(name, namespaces=[name])) for name in ("pay", "shop")}
    configuration = Configuration(decisions={name: named(name) for name in names}, callers=teams)
    table = RoutingTable(configuration, table_of(pool("a")).pools)
    entries = [entry(name, 5, 10, caller="pay") for name in names[:2]]
    (comparison,) = report(entries, ["decision"], table, view)["comparisons"]

    assert comparison.same_tasks is is_fair


def test_a_holdout_is_a_fair_match_only_for_all_the_rest_together():
    entries = [entry("holdout", 9, 10), entry("routed", 70, 100), entry("review", 10, 100)]
    whole, *pairs = reported(entries, HOLDOUT, ROUTED, REVIEW)["comparisons"]

    assert (whole.second, whole.difference, whole.same_tasks) == ("the rest", 0.5, True)
    assert [(each.same_tasks, "different requests" in each.text) for each in pairs] == [
        (False, True)
    ] * 3


@pytest.mark.parametrize(
    ("selector", "compared"),
    [("Random", True), ("Learned", True), ("Hybrid", False), ("Stage", False), ("Static", False)],
)
def test_pools_are_compared_only_if_chance_chose_them(selector, compared):
    found = reported([entry("d", 45, 50, "a", selector), entry("d", 20, 50, "b", selector)])

    assert [each.better for each in found["comparisons"]] == ["a"] * compared
    assert any("cannot be compared" in note for note in found["notes"]) is not compared


def test_an_unrated_session_has_a_cost_and_is_no_failure():
    found = reported([entry("d", 4, 5, sessions=50), entry("e", 0, 0, sessions=3)])
    sparse, unrated = found["data"]

    assert (sparse["success_rate"], sparse["rated_share"], sparse["cost_per_success"]) == (
        0.8,
        0.1,
        2.5,
    )
    assert (unrated["success_rate"], unrated["interval"]) == (None, (0, 1))
    assert "e has no ratings" in found["comparisons"][0].text
