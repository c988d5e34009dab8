"""Lookahead's plan for a free turn: each pool's expected cost and shortfall, locks included."""

from saar_router.policy._lookahead.habits import LONGEST_RUN, State, stage_of
from saar_router.policy._lookahead.outlook import (
    ENOUGH_TURNS,
    HEAVIEST_TURN,
    SHORTFALL,
    SWITCH_PENALTY,
    SWITCHES,
    TURNS,
    WEIGHED_COST,
    turn_cost,
)
from saar_router.policy._lookahead.plan import Expectation, Plan
from saar_router.policy._session.price import warmth
from saar_router.policy.routes import Ref, Route
from saar_router.policy.situation import Situation
from saar_router.policy.state import Session


def state_of(before: Session | None, preferred: str, *, locked: bool) -> State:
    trail = before.trail if before else None
    run = min(LONGEST_RUN, trail.run + 1) if trail and trail.locked == locked else 1
    return State(preferred, locked, run, stage_of(before.turns if before else 0))


def has_cooled(situation: Situation, route: Route, session: Session) -> bool:
    return situation.recall.now - session.last_used > route.rules.idle_timeout_seconds


def plan(
    situation: Situation, route: Route, session: Session | None, refs: list[Ref], preferred: Ref
) -> Plan:
    outlook, cost_weight = situation.outlooks.get(route.name), route.rules.cost_weight
    state = state_of(session, preferred.name, locked=False)
    ahead = outlook.ahead(state) if outlook else None
    # Just after a reload, the outlook can lack a pool that the decision has gained.
    if outlook is None or ahead is None or any(ref.name not in outlook.pools for ref in refs):
        seen = outlook.turns_seen if outlook else 0
        return Plan(
            learning=True, turns_seen=seen, turns_needed=ENOUGH_TURNS, cost_weight=cost_weight
        )

    turn, weight = situation.turn, outlook.weights[state.stage]
    costs, unit = outlook.costs(turn.context_tokens, outlook.output_tokens)
    quality_per_cost = cost_weight * min(weight, HEAVIEST_TURN) / unit
    size_effect = outlook.size_effect(state.stage, unit)
    cold = costs[len(outlook.pools) :].tolist()
    later_costs = (ahead[:, :WEIGHED_COST] @ costs).tolist()
    later = ahead[:, WEIGHED_COST:].tolist()
    expectations = []
    for ref in refs:
        place = outlook.pools[ref.name]
        stays = session is not None and session.pool == ref.name
        cost = cold[place]
        if session and stays and not has_cooled(situation, route, session):
            share, price = warmth(turn, session), outlook.prices[place]
            cost = turn_cost(price, turn.context_tokens, share, outlook.output_tokens)
        weighed_cost = size_effect * (quality_per_cost * cost + later[place][WEIGHED_COST])
        shortfall = max(0, preferred.quality - ref.quality) + later[place][SHORTFALL]
        switches = (session is not None and not stays) + later[place][SWITCHES]
        expectations.append(
            Expectation(
                pool=ref.name,
                cost=cost + later_costs[place] / weight if outlook.priced else 0,
                shortfall=shortfall,
                switches=switches,
                score=weighed_cost + shortfall + SWITCH_PENALTY * switches,
            )
        )
    return Plan(
        learning=False,
        turns_seen=outlook.turns_seen,
        turns_needed=ENOUGH_TURNS,
        cost_weight=cost_weight,
        expected_turns=1 + later[0][TURNS],
        pools=tuple(expectations),
    )
