"""What following the preference costs beside the cheapest schedule that never falls short.

    python -m benchmarks.following FILE

FILE is a recording for `saar evaluate traces`. The schedule knows each session's future, and may
keep a tool loop on a better pool than it prefers, where that pool's warm cache makes it cheaper.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from saar_router.evaluation.recordings import read_recording
from saar_router.evaluation.recordings.recording import RecordedTurn
from saar_router.evaluation.replay import Played, cost_on, replay
from saar_router.resources.configuration import Configuration
from saar_router.resources.files import FileLoad
from saar_router.resources.pool import Price

EXAMPLE = Path(__file__).parents[1] / "examples" / "coding-agents.yaml"
HOSTED = {
    # Anthropic's list prices for Claude Haiku 4.5 and Sonnet 5.
    "small": {"input": 1, "cachedInput": 0.1, "cacheWrite": 1.25, "output": 5},
    "medium": {"input": 2, "cachedInput": 0.2, "cacheWrite": 2.5, "output": 10},
}
MATRIX = {
    "small": {"input": 0.05, "cachedInput": 0.01, "output": 0.1},
    "medium": {"input": 0.3, "cachedInput": 0.06, "output": 0.6},
    "frontier": {"input": 8, "cachedInput": 1.2, "output": 24},
}
PRICES = {"The example's prices": {}, "Three hosted pools": HOSTED, "The matrix's prices": MATRIX}


def example_with(prices: Mapping[str, object]) -> Configuration:
    """Without its windows, so that the preferred pool can take every turn."""
    configuration = FileLoad([EXAMPLE]).configuration
    pools = {}
    for name, pool in configuration.pools.items():
        price = Price.model_validate(prices.get(name, pool.spec.price))
        spec = pool.spec.model_copy(update={"price": price, "context_length": None})
        pools[name] = pool.model_copy(update={"spec": spec})
    return replace(configuration, pools=pools)


def cheapest(turns: Sequence[tuple[RecordedTurn, Played]]) -> float:
    """The least that one session can cost with no turn on a worse pool than it was played on."""
    least = {"": 0.0}  # So far, by the pool of the last turn.
    for recorded, played in turns:
        pools = [ref.pool for ref in played.route.refs if ref.quality >= played.pool.spec.quality]
        options = [
            (cost + cost_on(pool, recorded, warm=last == pool.name and not played.idle), pool.name)
            for pool in pools
            for last, cost in least.items()
            if last in ("", pool.name) or not recorded.turn.has_tool_results
        ]
        least = {name: cost for cost, name in sorted(options, reverse=True)}
    return min(least.values())


def costs(
    configuration: Configuration, sessions: Sequence[Sequence[RecordedTurn]]
) -> tuple[float, float]:
    """Of following the preference, and of the cheapest schedule."""
    outcomes = replay(configuration, sessions)
    played = [[(turn, p) for turn in session if (p := next(outcomes))] for session in sessions]
    return sum(p.cost for turns in played for _, p in turns), sum(map(cheapest, played))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    sessions = read_recording(parser.parse_args().file).sessions
    for session in sessions:
        for recorded in session:
            recorded.turn.model = "auto"
    for title, prices in PRICES.items():
        following, least = costs(example_with(prices), sessions)
        print(f"{title}: {following:,.2f} against {least:,.2f}, {following / least - 1:+.2%}")


if __name__ == "__main__":
    main()
