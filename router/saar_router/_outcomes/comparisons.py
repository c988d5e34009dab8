"""Which of two decisions or pools is better, and whether the question is a fair one."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations

import msgspec

from saar_router._outcomes.figures import amount, figures_of, rounded
from saar_router._outcomes.intervals import Interval, newcombe
from saar_router._outcomes.stores.contract import Sums
from saar_router.policy.routes import Route

MOST_COMPARED = 8
THE_REST = "the rest"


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


def compare_decisions(sums: Mapping[str, Sums], routes: Sequence[Route]) -> Iterator[Comparison]:
    """`routes` is in the order in which they are matched."""
    twins = set()
    for place, route in enumerate(routes):
        if route.name not in sums or not _takes_a_share(route):
            continue
        audience, models = _audience(route), set(route.spec.models)
        later = [each for each in routes[place + 1 :] if not models.isdisjoint(each.spec.models)]
        for each in later:
            if _audience(each) != audience:
                break
            twins.add(frozenset((route.name, each.name)))
        rest = [sums[each.name] for each in later if each.name in sums]
        takes_any_task = not audience[1] and all(set(each.spec.models) == models for each in later)
        if takes_any_task and len(rest) > 1:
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
        low, high = interval = newcombe(
            (ours.successes, ours.rated), (theirs.successes, theirs.rated)
        )
        if high < 0:
            (name, ours), (rival, theirs), low, high = second, first, -high, -low
        if low > 0:
            better, text = name, f"{name} is better than {rival}: "
        text += f"the success rate of {name} is {_points(low, high)}"
    else:
        text += f"{rival if ours.rated else name} has no ratings"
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
