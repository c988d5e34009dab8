"""The plot of how fast each learner closes the gap."""

from pathlib import Path

from saar_router.evaluation._learning.study import CURVE_STEP, Study
from saar_router.evaluation._plotting import plotting


def draw(file: Path, title: str, study: Study) -> None:
    with plotting(file, (9, 3.4)) as figure:
        panels = figure.subplots(1, len(study.curves), sharey=True)
        for axes, (conditions, curves) in zip(panels, study.curves.items(), strict=True):
            for (strategy, shares), color in zip(curves.items(), ("C1", "#1f6fb2"), strict=True):
                sessions = [(step + 0.5) * CURVE_STEP for step in range(len(shares))]
                axes.plot(sessions, shares, color=color, label=strategy)
            axes.set(title=conditions, xlabel="Sessions")
            axes.grid(alpha=0.3)
        panels[0].set(ylabel="0: a random pool    1: the best pool", ylim=(None, 1.02))
        panels[0].legend(loc="lower right", frameon=False)
        figure.suptitle(title)
