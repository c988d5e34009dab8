"""Scores as plain text, which reads the same in a terminal and in a pipe."""

from collections.abc import Sequence
from textwrap import fill

from saar_router.evaluation.score import Score

_HEADINGS = (
    "Policy",
    "Switches",
    "Unsafe",
    "Cost",
    "Cost reduction",
    "Quality delta",
    "Shortfall",
    "Hard turns served",
    "Fell short",
)


def _cells(score: Score) -> tuple[str, ...]:
    reduction = f"{score.cost_reduction_percent:.2f}%"
    if score.published_cost_reduction_percent is not None:
        reduction = f"{score.published_cost_reduction_percent:g}% ({reduction} cached)"
    return (
        score.policy,
        f"{score.switches:,}",
        f"{score.unsafe_switches:,}",
        f"{score.cost:,.2f}" if score.baseline_cost >= 1 else f"{score.cost:.6f}",
        reduction,
        f"{score.quality_delta:+.4f}",
        f"{score.shortfall:.4f}",
        f"{score.hard_turns_served_percent:.1f}%",
        f"{score.short_turns_percent:.1f}%",
    )


def render(
    title: str, scores: Sequence[Score], notes: Sequence[str], *, short_column: bool = False
) -> str:
    """The matrix's table keeps its columns, so the share that fell short is its first note."""
    rows = [_HEADINGS, *map(_cells, scores)]
    if not short_column:
        shares = ", ".join(f"{row[0]} {row[-1]}" for row in rows[1:])
        notes = [f"Turns that got less quality than they preferred: {shares}.", *notes]
        rows = [row[:-1] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, figures, widths)]) for name, *figures in rows
    ]
    bullets = [fill(note, 98, initial_indent="- ", subsequent_indent="  ") for note in notes]
    return "\n".join([title, "", *lines, "", *bullets])
