"""The plot of cost against shortfall: Lookahead's curve, and a point for each other policy."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from saar_router.evaluation._plotting import plotting
from saar_router.evaluation.score import Score

COST_WEIGHTS = (0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.1, 0.12, 0.15, 0.3)

_CURVE = "#1f6fb2"
_MARKERS = "sD^vP<>X*h"


def draw(file: Path, title: str, scores: Sequence[Score], curve: Mapping[float, Score]) -> None:
    with plotting(file, (8, 4.5)) as figure:
        axes = figure.subplots()
        axes.plot(
            [point.shortfall for point in curve.values()],
            [point.cost_reduction_percent for point in curve.values()],
            ".-",
            color=_CURVE,
            label="Lookahead, by costWeight",
        )
        labelled: list[Score] = []
        reach = max(point.shortfall for point in (*scores, *curve.values())) / 25
        for weight, point in curve.items():
            if all(abs(point.shortfall - other.shortfall) > reach for other in labelled):
                labelled.append(point)
                axes.annotate(
                    f"{weight:g}",
                    _place(point),
                    xytext=(6, -10),
                    textcoords="offset points",
                    color=_CURVE,
                    fontsize=8,
                )
        for index, scored in enumerate(scores):
            own = scored.policy == "Lookahead"
            axes.scatter(
                *_place(scored),
                marker="o" if own else _MARKERS[index % len(_MARKERS)],
                color=_CURVE if own else f"C{index % 9 + 1}",
                label="Lookahead, as set" if own else scored.policy,
                zorder=3,
            )
        axes.set(title=title, xlabel="Shortfall (less is better)", ylabel="Cost reduction, %")
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right center", frameon=False)


def _place(scored: Score) -> tuple[float, float]:
    return scored.shortfall, scored.cost_reduction_percent
