"""What the demo prints."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from demo.agent import SESSION, Played
from saar_router.memory._ledger.trace import Trace
from saar_router.policy.outcome import Reason

console = Console(markup=False, highlight=False, emoji=False)


def stage(text: str) -> None:
    console.print(text, style="bold")


def dialogue(turn: Played) -> None:
    lines = Table.grid(Column(width=2), Column(width=6), Column())
    lines.add_row(str(turn.trace.turn + 1), turn.step.role, turn.step.text)
    lines.add_row("", turn.trace.pool, turn.reply, style="cyan")
    console.print(lines)


def summary(turns: list[Played]) -> None:
    table = Table(
        *("Turn", "Demand", "Wants", "Served", "Cached", "Why"),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        show_edge=False,
        collapse_padding=True,
    )
    for turn in turns:
        trace = turn.trace
        table.add_row(
            f"{trace.turn + 1} {turn.step.label}",
            "" if trace.demand is None else f"{trace.demand:.2f}",
            trace.preferred or "-",
            trace.pool,
            f"{trace.cached_tokens}/{trace.prompt_tokens}",
            f"{trace.reason}\n{_meaning(trace)}",
            style="bold" if trace.switched or trace.locked else None,
        )
    console.print()
    console.print(table)
    console.print(
        "\nDemand is the router's estimate, except that the tool result states its own with "
        "x-saar-demand. A switch must gain more quality than its price, which grows with the "
        "cached share of the prompt. "
        "These tiny models rarely call tools, so the demo forces the call and supplies its result."
    )


def _meaning(trace: Trace) -> str:
    if trace.reason in (Reason.GAIN_EXCEEDS_PRICE, Reason.PRICE_EXCEEDS_GAIN):
        assert trace.switch_price
        verb = "upgrade" if trace.switched else "stays"
        return f"{verb}: gain {trace.switch_price.gain:.2f}, price {trace.switch_price.price:.2f}"
    meanings: dict[str, str] = {
        Reason.NEW_SESSION: "starts on the wanted pool",
        Reason.PREFERRED_IS_CURRENT: "stays: nothing to gain",
        Reason.TOOL_LOOP_LOCK: f"held: {trace.pool} made the call",
        Reason.DECISION_DRIFT: f"reset: decision {trace.decision}",
    }
    return meanings.get(trace.reason, "")


def how_to_call(router: str) -> None:
    # Unwrapped, so that the commands can be pasted.
    console.print(
        f"""
  curl -i {router}/v1/chat/completions \\
    -H 'content-type: application/json' -H 'x-session-id: mine' \\
    -d '{{"model": "auto", "max_tokens": 40,
         "messages": [{{"role": "user", "content": "What is a mutex?"}}]}}'

The headers x-vsr-selected-model and x-saar-reason give the pool and the reason.
""",
        soft_wrap=True,
    )


def tour_running(router: str, admin_key: str, team_key: str) -> None:
    console.print(
        "The router is real. Its pools and agents are simulated, and the past weeks are made up."
    )
    console.print(f"\nDashboard:      {router}/ui")
    console.print(f"An admin's key: {admin_key}")
    console.print(f"A team's key:   {team_key}")
    stage("\nCtrl-C stops everything.")


def still_running(router: str, manifests: Path) -> None:
    stage(f"\nThe router is running at {router}. Call it from another terminal:")
    how_to_call(router)
    console.print(f"Dashboard:      {router}/ui")
    console.print("A busier one:   make demo ARGS=--dashboard")
    console.print(f"This session:   .venv/bin/saar explain {SESSION} --url {router}")
    console.print(f"Edit it live:   {manifests}", soft_wrap=True)
    stage("\nCtrl-C stops everything.")
