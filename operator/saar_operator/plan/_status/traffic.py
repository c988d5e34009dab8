"""The routers' figures as they appear under status.traffic."""

from saar_operator.status import (
    CallerTraffic,
    DecisionTraffic,
    Outcomes,
    PolicyResult,
    PoolShare,
    PoolTraffic,
    ShadowTraffic,
)
from saar_router.cluster._contract.report import (
    DecisionFigures,
    OutcomeFigures,
    PoolFigures,
    ShadowFigures,
    Traffic,
)


def pool_traffic(traffic: Traffic, name: str) -> PoolTraffic:
    figures = traffic.pools.get(name, PoolFigures())
    queue = figures.queue
    cache = queue if queue and queue.capacity_tokens else None
    return PoolTraffic(
        requests=figures.requests,
        sessions_pinned=figures.sessions,
        cache_hit_percent=_percent(figures.cached_tokens, figures.prompt_tokens),
        waiting_turns=queue.waiting if queue else None,
        resident_sessions=cache.residents if cache else None,
        kv_demand_percent=_percent(cache.demand_tokens, cache.capacity_tokens) if cache else None,
    )


def decision_traffic(traffic: Traffic, name: str) -> DecisionTraffic:
    figures = traffic.decisions.get(name, DecisionFigures())
    total = sum(figures.requests_by_pool.values())
    pools = [
        PoolShare(name=pool, requests=requests, share_percent=_percent(requests, total))
        for pool, requests in sorted(figures.requests_by_pool.items(), key=lambda p: (-p[1], p[0]))
    ]
    saving, assessed = figures.baseline_cost - figures.cost, figures.assessed_turns
    return DecisionTraffic(
        requests=figures.requests,
        active_sessions=figures.sessions,
        switches=figures.switches,
        locked_turns=figures.locked_turns,
        pools=pools,
        share=", ".join(f"{pool.name} {pool.share_percent}%" for pool in pools),
        estimated_saving=round(saving, 6),
        saving_percent=_percent(saving, figures.baseline_cost),
        short_percent=_percent(figures.short_turns, assessed) if assessed else None,
        shadow=_shadow_traffic(figures.shadow) if figures.shadow else None,
        outcomes=_outcomes(figures.outcomes) if figures.outcomes else None,
    )


def caller_traffic(traffic: Traffic, name: str) -> CallerTraffic | None:
    if (figures := traffic.callers.get(name)) is None:
        return None
    percent = _percent(figures.spent, figures.amount)
    return CallerTraffic(
        spent=round(figures.spent, 6),
        # 100 means spent, however the figure rounds.
        spent_percent=min(percent, 99) if figures.spent < figures.amount else max(percent, 100),
        resets_at=figures.resets_at,
    )


def _outcomes(figures: OutcomeFigures) -> Outcomes:
    rate, (low, high) = figures.success_rate, figures.interval
    return Outcomes(
        sessions=figures.sessions,
        rated=figures.rated,
        success_percent=None if rate is None else _percent(rate, 1),
        cost_per_session=round(figures.cost_per_session, 6),
        cost_per_success=figures.cost_per_success and round(figures.cost_per_success, 6),
        summary=None if rate is None else f"{rate:.0%} ({low:.0%} to {high:.0%})",
    )


def _shadow_traffic(shadow: ShadowFigures) -> ShadowTraffic:
    def result(switches: int, cost: float, shortfall: float) -> PolicyResult:
        mean = shortfall / (shadow.turns or 1)
        return PolicyResult(switches=switches, cost=round(cost, 6), mean_shortfall=round(mean, 4))

    return ShadowTraffic(
        policy=shadow.policy,
        turns=shadow.turns,
        different_turns=shadow.different_turns,
        estimated=result(shadow.switches, shadow.cost, shadow.shortfall),
        served=result(shadow.served_switches, shadow.served_cost, shadow.served_shortfall),
    )


def _percent(part: float, whole: float) -> int:
    return round(100 * part / whole) if whole else 0
