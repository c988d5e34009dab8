"""A timeline as text for a terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from saar_router.server._dashboard.explanation import amount
from saar_router.server._dashboard.timeline import ExplainedTurn, Timeline

_MARK_STYLES = {"switch": "bold yellow", "lock": "bold cyan", "failed": "bold red"}


def print_timeline(timeline: Timeline, *, details: bool, focus: str) -> None:
    """The turn whose replay id is `focus` gets its details in any case."""
    console, turns = Console(), timeline.turns
    title = f"Session {timeline.session_id}" if timeline.session_id else "A turn without a session"
    console.print(_text(f"{title}, from {turns[0].time[:19].replace('T', ' ')} UTC", "bold"))
    if not timeline.complete:
        console.print(_text("Some turns are missing: they expired, or the session is too long."))
        console.print(_text(f"The totals cover the {len(turns):,} shown."))
    console.print()

    digits, widest = len(str(turns[-1].number)), max(len(turn.pool) for turn in turns)
    several_callers = len({turn.caller for turn in turns}) > 1
    for turn in turns:
        console.print(_heading(turn, digits, widest), soft_wrap=True)
        lines = [_text(_story(turn)), _text(", ".join(_figures(turn, several_callers)), "dim")]
        if details or turn.id == focus:
            lines += [_text(f"{name}: {'; '.join(found)}") for name, found in turn.details.items()]
        for line in lines:
            for part in line.wrap(console, max(20, console.width - digits - 2)):
                part.rstrip()
                console.print(Text(" " * (digits + 2)) + part, soft_wrap=True)
    if timeline.running:
        console.print(_text("A further turn is still running."))
    console.print()
    for sentence in _totals(timeline):
        console.print(_text(sentence))


def _text(words: str, style: str = "") -> Text:
    """Clients choose the ids, which could otherwise steer the terminal."""
    return Text("".join(c if c.isprintable() else ascii(c)[1:-1] for c in words), style)


def _heading(turn: ExplainedTurn, digits: int, widest: int) -> Text:
    parts = [
        _text(f"{turn.number:>{digits}}"),
        _text(turn.time[11:19], "dim"),
        _text(f"{turn.pool or '-':{widest}}", "bold"),
        _text(f"{turn.phase:14}"),
        _text(turn.reason),
        *(_text(mark.upper(), _MARK_STYLES.get(mark, "bold")) for mark in turn.marks),
    ]
    return Text("  ").join(parts)


def _story(turn: ExplainedTurn) -> str:
    return turn.why + (f" Turn {turn.chosen_at} chose {turn.pool}." if turn.chosen_at else "")


def _figures(turn: ExplainedTurn, with_caller: bool) -> Iterator[str]:
    if with_caller:
        yield f"caller {turn.caller}"
    if turn.agent_id:
        yield f"agent {turn.agent_id}"
    if turn.demand is not None:
        yield f"demand {turn.demand:.2f}"
    if turn.fell_short:
        yield "fell short"
    if price := turn.switch_price:
        yield f"gain {price.gain:.3f} against price {price.price:.3f}"
    if turn.cached_tokens is not None and turn.prompt_tokens:
        yield f"cached {turn.cached_tokens / turn.prompt_tokens:.0%}"
    yield f"cost {amount(turn.cost)}"
    if turn.shadow and turn.shadow.pool != turn.pool:
        yield f"{turn.shadow.policy} would use {turn.shadow.pool}"


def _totals(timeline: Timeline) -> Iterator[str]:
    cost, baseline = amount(timeline.cost), amount(timeline.baseline_cost)
    yield f"Turns {len(timeline.turns)}, switches {timeline.switches}, cost {cost}."
    if assessed := timeline.assessed_turns:
        short = timeline.short_turns
        yield (
            f"{short:,} of {assessed:,} turns ({short / assessed:.0%}) "
            "got less quality than they preferred."
        )
    if timeline.baseline_cost:
        yield (
            f"Baseline {baseline}: every turn on its decision's strongest pool "
            f"({', '.join(timeline.baseline_pools)}), with the cache counted."
        )
