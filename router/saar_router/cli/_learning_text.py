"""The result of `saar evaluate outcomes` as text."""

from textwrap import fill

from saar_router.cli._columns import columns
from saar_router.evaluation._learning.study import Study
from saar_router.evaluation._learning.trials import LEARNED


def study_text(title: str, study: Study) -> str:
    results = [("1,000 sessions, all rated", "Success", "Cost a session", "Value a session")]
    results += (
        (
            each.strategy,
            f"{each.success_rate:.1%}",
            f"{each.cost_per_session:.3f}",
            f"{each.value_per_session:.3f}",
        )
        for each in study.results
    )
    gaps = [("Share of the gap closed", "", "Mean", "Pooled", "Worst menu")]
    gaps += (
        (
            each.scenario,
            each.strategy,
            f"{each.mean:.2f}",
            f"{each.pooled:.2f}",
            f"{each.worst:.2f}",
        )
        for each in study.gap_closed
    )
    notes = [
        "The gap is the value between a pool at random and the best one. Mean weighs each menu "
        "alike, and Pooled by the size of its gap.",
        *(
            f"Learned's worst menu for {each.scenario}: {each.worst_menu}, "
            f"with a gap of {each.worst_menu_gap:.2f}."
            for each in study.gap_closed
            if each.strategy == LEARNED
        ),
    ]
    bullets = [fill(note, 98, initial_indent="- ", subsequent_indent="  ") for note in notes]
    return "\n".join([title, "", *columns(results, 1), "", *columns(gaps, 2), "", *bullets])
