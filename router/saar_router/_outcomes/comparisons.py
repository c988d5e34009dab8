"""Which of two decisions or pools is better, and whether the question is a fair one."""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from itertools import combinations

import msgspec

from saar_router._outcomes.figures import amount, figures_of, rounded
from saar_router._outcomes.intervals import Interval, newcombe
from saar_router._outcomes.stores.contract import Sums
from saar_router.policy.routes import Route
from saar_router.resources._teams import is_team_name

MOST_COMPARED = 8
THE_REST = "the rest"
_FEWEST_RATINGS = 5
"""With fewer on one side, up to 14% of equal pairs would get a winner."""


class Comparison(msgspec.Struct):
    first: str
    second: str
    within: str | None
    """For two pools: their decision."""
    better: str | None
    """In success. None while the data cannot tell."""
    difference: float | None
    interval: Interval
    same_tasks: bool
    """Chance alone decided which of the two a session got."""
    text: str
    costs_per_session: tuple[float, float]
    """Of the first and of the second."""


def compare_pools(decision: str, pools: Mapping[str, Sums]) -> Iterator[Comparison]:
    for first, second in _pairs(pools):
        yield _compare((first, pools[first]), (second, pools[second]), True, decision)


def compare_decisions(
    sums: Mapping[str, Sums], routes: Iterable[Route], *, of_one_caller: bool
) -> Iterator[Comparison]:
    """`routes` are those that the callers in `sums` can get."""

    def team_of(route: Route) -> str:
        """It sets a decision apart only where the others also serve other callers."""
        return "" if of_one_caller else route.name.rpartition("/")[0]

    routes = sorted(routes, key=lambda route: (-route.spec.priority, not is_team_name(route.name)))
    twins = set()
    for place, route in enumerate(routes):
        if route.name not in sums or not _takes_a_share(route):
            continue
        audience, models = _audience(route), set(route.spec.models)
        later = [each for each in routes[place + 1 :] if not models.isdisjoint(each.spec.models)]
        if team := team_of(route):
            later = [each for each in later if team_of(each) in (team, "")]
        for each in later:
            if _audience(each) != audience or team_of(each) != team:
                break
            twins.add(frozenset((route.name, each.name)))
        rest = [sums[each.name] for each in later if each.name in sums]
        takes_any_task = not audience[1] and all(set(each.spec.models) == models for each in later)
        if takes_any_task and not team and len(rest) > 1:
            yield _compare(
                (route.name, sums[route.name]), (THE_REST, reduce(Sums.plus, rest)), True
            )
    for first, second in _pairs(sums):
        is_fair = frozenset((first, second)) in twins
        yield _compare((first, sums[first]), (second, sums[second]), is_fair)


def _pairs(sums: Mapping[str, Sums]) -> Iterator[tuple[str, str]]:
    most_rated = sorted(sums, key=lambda name: -sums[name].rated)[:MOST_COMPARED]
    return combinations(sorted(most_rated), 2)


def _takes_a_share(route: Route) -> bool:
    shares = {match.session_share for match in route.spec.matches}
    return len(shares) == 1 and None not in shares


def _audience(route: Route) -> tuple[set[str], list[dict[str, object]]]:
    """The requests that it matches, apart from any share."""
    entries = [
        match.model_dump(exclude_defaults=True, exclude={"session_share"})
        for match in route.spec.matches
    ]
    return set(route.spec.models), entries if all(entries) else []


def _compare(
    first: tuple[str, Sums], second: tuple[str, Sums], same_tasks: bool, within: str | None = None
) -> Comparison:
    (name, ours), (rival, theirs) = first, second
    better, difference, interval = None, None, (-1.0, 1.0)
    text = f"The data cannot tell yet whether {name} or {rival} is better: "
    if ours.rated and theirs.rated:
        difference = round(ours.successes / ours.rated - theirs.successes / theirs.rated, 6)
        interval = newcombe((ours.successes, ours.rated), (theirs.successes, theirs.rated))
    fewest, short = min((round(ours.rated), name), (round(theirs.rated), rival))
    if fewest >= _FEWEST_RATINGS:
        low, high = interval
        if high < 0:
            (name, ours), (rival, theirs), low, high = second, first, -high, -low
        if low > 0:
            better, text = name, f"{name} is better than {rival}: "
        text += f"the success rate of {name} is {_points(low, high)}"
    else:
        count = f"only {fewest}" if fewest else "no"
        text += f"{short} has {count} rating{'s' * (fewest != 1)}"
    cost, other_cost = (amount(figures_of(each).cost_per_session) for each in (ours, theirs))
    text += f". A session costs {cost} on {name} and {other_cost} on {rival}."
    if not same_tasks:
        text += " They matched different requests, so a difference may lie in the tasks."
    costs = figures_of(first[1]).cost_per_session, figures_of(second[1]).cost_per_session
    return Comparison(
        first[0], second[0], within, better, difference, rounded(interval), same_tasks, text, costs
    )


def _points(low: float, high: float) -> str:
    if low > 0:
        return f"{low * 100:.1f} to {high * 100:.1f} points higher"
    return f"between {abs(low) * 100:.1f} points lower and {high * 100:.1f} higher"
