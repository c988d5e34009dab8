"""The answer to `GET /v1/outcomes`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from saar_router._outcomes.comparisons import Comparison, compare_decisions, compare_pools
from saar_router._outcomes.figures import Entries, figures_of, grouped
from saar_router._outcomes.stores.contract import Sums
from saar_router.policy.routes import RoutingTable
from saar_router.resources.decision import SelectorType

GROUPS = ("decision", "pool", "model", "caller", "day")
USUAL_DAYS = 30

_BY_CHANCE = {SelectorType.RANDOM, SelectorType.LEARNED}
_CHOSEN_BY: dict[str, str] = {
    SelectorType.HYBRID: "by demand",
    SelectorType.STATIC: "by which one could serve",
}
_FEW_RATED = 0.5


def report(
    entries: Entries, by: Sequence[str], table: RoutingTable, view: str | None = None
) -> dict[str, Any]:
    """Of the caller `view`, or of everyone."""
    entries = [(row, sums) for row, sums in entries if view in (None, row.caller)]
    routes = table.routes.values() if view is None else table.routes_of(view)
    routed = [(row, sums) for row, sums in entries if row.decision]
    decisions = {name: sums for (name,), sums in grouped(routed, ["decision"]).items()}
    about_pools = list(_about_pools(routed)) if "pool" in by else []
    comparisons = list(compare_decisions(decisions, routes, of_one_caller=view is not None))
    comparisons += (each for each in about_pools if isinstance(each, Comparison))
    notes = [each for each in about_pools if isinstance(each, str)]
    if "pool" in by and "decision" not in by and len(grouped(entries, ["decision"])) > 1:
        notes.append("Each pool's row mixes the tasks of its decisions. Add decision to `by`.")
    if any(0 < sums.rated < _FEW_RATED * sums.sessions for sums in decisions.values()):
        notes.append(
            "Most sessions are unrated. The rates hold only if the rated ones are typical."
        )
    data = [
        dict(zip(by, names, strict=True)) | msgspec.structs.asdict(figures_of(sums))
        for names, sums in grouped(entries, by).items()
    ]
    return {"by": by, "data": data, "comparisons": comparisons, "notes": notes}


def _about_pools(entries: Entries) -> Iterator[Comparison | str]:
    pools = defaultdict[str, dict[str, Sums]](dict)
    selectors = defaultdict[str, set[str]](set)
    for (decision, pool), sums in grouped(entries, ["decision", "pool"]).items():
        pools[decision][pool] = sums
    for decision, selector in grouped(entries, ["decision", "selector"]):
        selectors[decision].add(selector)
    for decision, sums_by_pool in pools.items():
        if len(sums_by_pool) < 2:
            continue
        if choosing := sorted(selectors[decision] - _BY_CHANCE):
            how = _CHOSEN_BY.get(choosing[0], "by the task")
            yield (
                f"The pools of {decision} were chosen {how}, so they got different tasks and "
                "cannot be compared. To compare them, give one a sessionShare."
            )
        else:
            yield from compare_pools(decision, sums_by_pool)
