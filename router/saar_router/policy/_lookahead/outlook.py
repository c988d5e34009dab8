"""What lies ahead of a session, worked out from a decision's habits away from the request path.

Backward induction over the learnt chain of states gives, for each state and pool, the turns that
are expected to follow on each pool. A request only has to price those at its own context size.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from saar_router.policy._lookahead.habits import Habits, State
from saar_router.policy.routes import Route
from saar_router.resources.pool import Price

ENOUGH_TURNS = 200
HORIZON = 20
"""In turns. A large cache takes more than a few turns to repay its loss."""

SWITCH_PENALTY = 0.11
"""In quality, for one turn. It stands for all that a change of model upsets besides the cache."""

HEAVIEST_TURN = 2
"""A turn's cost counts at most this many average turns, or a long session would never see the
strong pool, however hard its turns."""

SIZE_EFFECT = 1.3
"""An unusually large or small session's costs count at most this factor more or less. Without it,
all of a decision's sessions would tip over at the same cost weight."""

_MAX_STATES = 256
_PRIOR_TURNS = 2
_CHEAPEST_UNIT = 0.1
"""Of a cold turn, so that a free cache does not make every other cost look infinite."""

Array = NDArray[np.float64]

# A tally's last places. Before them come the warm turns on each pool, then the cold ones.
WEIGHED_COST, SHORTFALL, SWITCHES, TURNS = -4, -3, -2, -1


class Outlook:
    def __init__(self, route: Route, counts: Mapping[str, float]) -> None:
        self.pools = {ref.name: index for index, ref in enumerate(route.refs)}
        habits = Habits(counts, self.pools)
        self.turns_seen = round(sum(habits.turns.values()))
        self.output_tokens = habits.output_tokens
        self._ahead: dict[State | tuple[str, bool], Array] = {}
        if self.turns_seen < ENOUGH_TURNS:
            return

        self._qualities = np.array([ref.quality for ref in route.refs])
        prices = [ref.pool.spec.price for ref in route.refs]
        self.priced = any(price.input or price.output for price in prices)
        self.prices = prices if self.priced else _stand_in_prices(self._qualities)
        self._per_prompt_token = np.array(
            [
                turn_cost(price, 1, habits.cached_share(name, warm=warm), 0)
                for warm in (True, False)
                for name, price in zip(self.pools, self.prices, strict=True)
            ]
        )
        self._per_output_token = np.array([turn_cost(p, 0, 0, 1) for p in self.prices] * 2)

        share = habits.output_share
        costs, unit = self.costs(1 - share, share)
        self.weights = [
            self.costs((1 - share) * size, share)[1] / unit for size in habits.prompt_sizes
        ]
        """By stage, what a turn costs relative to the average turn of the same session."""
        self._usual_units = [self.costs(p, self.output_tokens)[1] for p in habits.prompt_tokens]
        self._look_ahead(habits, route.rules.cost_weight * costs / unit)

    def costs(self, prompt: float, output: float) -> tuple[Array, float]:
        """A warm turn on each pool and then a cold one; and the unit, the dearest warm turn."""
        costs = prompt * self._per_prompt_token + output * self._per_output_token
        listed = costs.tolist()
        return costs, max(*listed[: len(self.pools)], _CHEAPEST_UNIT * max(listed)) or 1

    def size_effect(self, stage: int, unit: float) -> float:
        return min(SIZE_EFFECT, max(1 / SIZE_EFFECT, unit / self._usual_units[stage]))

    def ahead(self, state: State) -> Array | None:
        """By the pool that serves this turn, the tally of the turns after it."""
        known = self._ahead.get(state)
        return self._ahead.get(state[:2]) if known is None else known

    def _look_ahead(self, habits: Habits, weighted_costs: Array) -> None:
        states = sorted(habits.turns, key=lambda s: (-habits.turns[s], s))[:_MAX_STATES]
        chain, by_kind = _chain(habits, states)
        pools = np.arange(len(self.pools))
        rows = np.arange(len(states))
        locked = np.array([state.locked for state in states])
        wanted = self._qualities[[self.pools[state.preferred] for state in states]]
        weights = np.array([self.weights[state.stage] for state in states])[:, None]

        stay = np.zeros((len(states), len(pools), 2 * len(pools) + 4))
        stay[..., SHORTFALL] = np.maximum(0, wanted[:, None] - self._qualities)
        stay[..., TURNS] = 1
        move = stay.copy()
        stay[:, pools, pools] = move[:, pools, len(pools) + pools] = weights
        warm_costs, cold_costs = np.split(weighted_costs, 2)
        stay[..., WEIGHED_COST] = np.minimum(weights, HEAVIEST_TURN) * warm_costs
        move[..., WEIGHED_COST] = np.minimum(weights, HEAVIEST_TURN) * cold_costs
        move[..., SWITCHES] = 1
        objective = np.array([*np.zeros_like(weighted_costs), 1, 1, SWITCH_PENALTY, 0])

        tally = np.zeros_like(stay)
        for _ in range(HORIZON - 1):
            later = _expected(chain, tally)
            staying, moving = stay + later, move + later
            best_move = moving[rows, (moving @ objective).argmin(axis=1)][:, None]
            stays = locked[:, None] | (staying @ objective <= best_move @ objective)
            tally = np.where(stays[..., None], staying, best_move)
        self._ahead.update(zip(states, _expected(chain, tally), strict=True))
        self._ahead.update((kind, _expected(row, tally)) for kind, row in by_kind.items())


def _expected(chances: Array, tally: Array) -> Array:
    # A matrix product would start BLAS threads, which stall for long on a busy machine.
    expected: Array = np.einsum("...t,td->...d", chances, tally.reshape(len(tally), -1))
    return expected.reshape(*chances.shape[:-1], *tally.shape[1:])


def turn_cost(price: Price, prompt: float, cached_share: float, output: float) -> float:
    """What is not read from the cache is written to it."""
    cached = prompt * cached_share
    return price.cost(prompt, cached, output, written=prompt - cached)


def _stand_in_prices(qualities: Array) -> list[Price]:
    """Without prices the strongest pool would take everything, so strength counts as expense."""
    spread = float(np.ptp(qualities)) or 1
    return [
        Price.model_validate(dict.fromkeys(("input", "cachedInput", "output"), above / spread))
        for above in (qualities - qualities.min()).tolist()
    ]


def _chain(habits: Habits, states: list[State]) -> tuple[Array, dict[tuple[str, bool], Array]]:
    """The chance of each next state, by state and by (tier, locked). The rest is the end.

    A state that was rarely seen leans on the others of its tier and lock.
    """
    place = {state: index for index, state in enumerate(states)}
    moves = np.zeros((len(states), len(states)))
    for (before, after), count in habits.moves.items():
        if before in place and after in place:
            moves[place[before], place[after]] = count
    # A halving can fall between a turn and the move that follows it.
    turns = np.maximum([habits.turns[state] for state in states], moves.sum(axis=1))
    by_kind = {}
    for kind in {state[:2] for state in states}:
        alike = [index for state, index in place.items() if state[:2] == kind]
        by_kind[kind] = moves[alike].sum(axis=0) / turns[alike].sum()
    prior = np.array([by_kind[state[:2]] for state in states])
    return (moves + _PRIOR_TURNS * prior) / (turns + _PRIOR_TURNS)[:, None], by_kind
