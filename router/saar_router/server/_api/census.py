"""Counts who uses each decision, pool and replica, from what `presence` notes."""

from collections import defaultdict
from collections.abc import Mapping

import msgspec

from saar_router._outcomes.figures import Figures
from saar_router.cluster._contract.pods import pod_uid
from saar_router.cluster._contract.report import (
    AdapterFigures,
    CallerFigures,
    DecisionFigures,
    OutcomeFigures,
    PoolFigures,
    QueueFigures,
    ReplicaFigures,
    ShadowFigures,
    Traffic,
)
from saar_router.memory._ledger.reports import Total, grouped, shadow_summary, summary
from saar_router.policy.state import Pool, Replica
from saar_router.resources._teams import is_of_team
from saar_router.resources.decision import SessionRules
from saar_router.server._api.host import ApiHost
from saar_router.server._observers import presence
from saar_router.upstream._fleet.shelf import lora_of


class Census:
    """Serves one request. Every method may raise MemoryUnavailable."""

    def __init__(self, service: ApiHost) -> None:
        self._service = service
        self._decisions = service.loaded.configuration.decisions
        self._idle_timeouts = defaultdict(list)
        for decision in self._decisions.values():
            # A team's timeout must neither hold a shared replica back nor let it go early.
            for ref in () if is_of_team(decision) else decision.spec.model_refs:
                self._idle_timeouts[ref.name].append(decision.spec.session.idle_timeout_seconds)

    async def traffic(self, outcomes: Mapping[str, Figures] | None = None) -> Traffic:
        outcomes = outcomes or {}
        totals = await self._service.reports.totals(None)
        # Turns may wait for a pool that has served none yet.
        unused: dict[str, list[Total]] = {name: [] for name in self._service.dispatcher.queues}
        # Outcomes in a database outlast the counts in Redis.
        quiet: dict[str, list[Total]] = {name: [] for name in outcomes}
        return Traffic(
            pools={
                name: await self._pool_figures(name, group)
                for name, group in (unused | grouped(totals, "pool")).items()
                if name in self._service.fleet.pools
            },
            decisions={
                name: await self._decision_figures(name, group, outcomes.get(name))
                for name, group in (quiet | grouped(totals, "decision")).items()
                if name in self._decisions
            },
            callers={
                name: CallerFigures(balance.spent, balance.amount, balance.resets_at)
                for name, balance in self._service.limits.balances().items()
            },
        )

    async def replicas(self, pool: Pool) -> dict[str, ReplicaFigures]:
        await self._service.recorder.flush()
        return {
            replica.id: ReplicaFigures(
                in_flight=replica.load,
                sessions=await self._count(presence.replica_sessions(replica.id), pool.name),
            )
            for replica in pool.replicas
        }

    def adapters(self) -> dict[str, AdapterFigures]:
        fleet, figures = self._service.fleet, {}
        for base, adapters in fleet.adapters.items():
            shelves = fleet.shelves(base)
            for pool in adapters:
                lora = lora_of(pool.spec)
                figures[pool.name] = AdapterFigures(
                    holders=[r.id for r, shelf in shelves if r.healthy and shelf.holds(lora)],
                    failures={
                        r.id: s.failures[lora].cause for r, s in shelves if lora in s.failures
                    },
                )
        return figures

    async def has_drained(self, uid: str) -> bool:
        """A replica may serve several pools: its own, and the adapters that it holds."""
        pools = self._service.fleet.pools.values()
        for pool, replica in [(p, r) for p in pools for r in p.replicas if pod_uid(r) == uid]:
            if not replica.draining or await self._is_needed(pool, replica):
                return False
        return True

    async def _is_needed(self, pool: Pool, replica: Replica) -> bool:
        await self._service.recorder.flush()
        is_last = not any(other.healthy and not other.draining for other in pool.replicas)
        return bool(
            replica.load
            or await self._count(presence.stored_chains(replica.id), pool.name)
            or (is_last and await self._count(presence.open_loops(pool.name), pool.name))
        )

    async def _count(self, roster: str, pool: str) -> int:
        """Those who are not idle by the most patient decision that uses the pool."""
        timeouts = self._idle_timeouts.get(pool) or [SessionRules().idle_timeout_seconds]
        return await self._service.ledger.headcount(roster, max(timeouts))

    async def _pool_figures(self, name: str, totals: list[Total]) -> PoolFigures:
        sums, queue = summary(totals), self._service.dispatcher.queues.get(name)
        return PoolFigures(
            queue=QueueFigures(*queue.figures()) if queue else None,
            requests=sums["calls"],
            prompt_tokens=sums["prompt_tokens"],
            cached_tokens=sums["cached_tokens"],
            sessions=await self._count(presence.pool_sessions(name), name),
        )

    async def _decision_figures(
        self, name: str, totals: list[Total], outcomes: Figures | None
    ) -> DecisionFigures:
        sums = summary(totals)
        rules = self._decisions[name].spec.session
        shadow = shadow_summary(totals, rules.shadow_policy.value) if rules.shadow_policy else None
        calls = grouped((total for total in totals if total.count_name == "calls"), "pool")
        return DecisionFigures(
            requests=sums["calls"],
            sessions=await self._service.ledger.headcount(
                presence.decision_sessions(name), rules.idle_timeout_seconds
            ),
            switches=sums["switches"],
            locked_turns=sums["locked_turns"],
            cost=sums["cost"],
            baseline_cost=sums["baseline_cost"],
            assessed_turns=sums["assessed_turns"],
            short_turns=sums["short_turns"],
            requests_by_pool={pool: summary(group)["calls"] for pool, group in calls.items()},
            shadow=msgspec.convert(shadow, ShadowFigures) if shadow else None,
            outcomes=msgspec.convert(outcomes, OutcomeFigures | None, from_attributes=True),
        )
