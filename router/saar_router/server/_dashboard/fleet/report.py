"""Joins the routers' samples with what the queues and meters already know of all routers."""

import time
from datetime import UTC, datetime
from urllib.parse import urlsplit

from saar_router.policy._scaling.need import wanted_replicas
from saar_router.policy.state import Pool, Replica
from saar_router.server._callers.access import Caller
from saar_router.server._dashboard.fault_wording import fault_phrase, trouble_phrase
from saar_router.server._dashboard.fleet.findings import findings
from saar_router.server._dashboard.fleet.sample import ReplicaSample, Sample
from saar_router.server._dashboard.fleet.shapes import FleetView, PoolView, ReplicaView, State
from saar_router.server._dashboard.fleet.watch import Watch
from saar_router.server._dashboard.privacy import alias_of, pools_shown_to
from saar_router.upstream._calls.dispatcher import Dispatcher
from saar_router.upstream._fleet.trouble import Trouble
from saar_router.upstream._queue.needs import Needs

_CUT_OFF = "Redis is out of reach, so this shows only what one router knows."


class FleetReport:
    """Serves one request."""

    def __init__(
        self,
        watch: Watch,
        current: list[Sample],
        dispatcher: Dispatcher,
        needs: Needs,
        caller: Caller,
    ) -> None:
        self._watch, self._current, self._dispatcher = watch, current, dispatcher
        self._needs, self._need_of, self._caller = needs, needs.of_pools(), caller
        self._history, self._now = watch.history, time.time()

    def view(self) -> FleetView:
        watch, pools = self._watch, pools_shown_to(self._caller, self._dispatcher.fleet.pools)
        problems = {problem for sample in self._current for problem in sample.problems}
        return FleetView(
            shared=watch.is_shared and not watch.is_cut_off,
            routers=len(self._current),
            problems=[_CUT_OFF] * watch.is_cut_off + sorted(problems),
            times=list(self._history.times(self._now)),
            pools={pool.name: self._pool(pool) for pool in pools},
        )

    def _pool(self, pool: Pool) -> PoolView:
        host = self._dispatcher.fleet.pools.get(pool.host, pool)
        scaling, need = host.spec.autoscaling, self._need_of.get(host.name)
        replicas = [self._replica(host, replica) for replica in pool.replicas]
        present = self._current[0].pools[pool.name]
        last_minute, earlier, series = self._history.of_pool(pool.name, present, self._now)
        view = PoolView(
            state=_state_of({replica.state for replica in replicas}),
            base=pool.host if pool.spec.adapter else None,
            replicas=replicas,
            wanted_replicas=wanted_replicas(need).replicas if need else None,
            max_replicas=scaling.max_replicas if scaling else None,
            slots=host.spec.max_concurrent_requests,
            in_flight=sum(replica.in_flight for replica in replicas),
            last_minute=last_minute,
            earlier=earlier,
            history=series,
        )
        if queue := self._dispatcher.queues.get(pool.name):
            view.waiting, residents, demand, capacity = queue.figures()
            if capacity:
                view.resident_sessions = residents
                view.kv_demand_tokens, view.kv_capacity_tokens = demand, capacity
        if scaling and not host.replicas:
            is_wanted = scaling.min_replicas or view.waiting or view.wanted_replicas
            view.state = State.STARTING if is_wanted else State.ASLEEP
        view.findings = findings(view)
        return view

    def _replica(self, host: Pool, replica: Replica) -> ReplicaView:
        pools = (sample.pools.get(host.name) for sample in self._current)
        told = [pool.replicas[replica.id] for pool in pools if pool and replica.id in pool.replicas]
        state, trouble = _condition(
            replica, told, self._history.served_at.get((host.name, replica.id), 0)
        )
        is_admin, alias = self._caller.admin, alias_of(replica.id)
        view = ReplicaView(
            name=urlsplit(replica.url).netloc if is_admin else alias,
            id=replica.id if is_admin else alias,
            state=state,
            in_flight=sum(each.in_flight for each in told),
        )
        if trouble:
            view.since = datetime.fromtimestamp(trouble.since, UTC).isoformat(timespec="seconds")
            if state is not State.STARTING:
                view.cause = trouble_phrase(trouble, with_detail=is_admin)
        elif state is State.RESTING:
            view.cause = fault_phrase(max(each.rests_for for each in told))
        self._add_load(view, host, replica)
        return view

    def _add_load(self, view: ReplicaView, host: Pool, replica: Replica) -> None:
        queue = self._dispatcher.queues.get(host.name)
        seat = queue.admission.occupancy.seats.get(replica.id) if queue else None
        if seat:
            # The queues trade their news far more often than the samples are taken.
            view.in_flight = seat.calls
        if not replica.healthy:
            return
        if seat and (cache := seat.cache).capacity:
            gone = cache.abandoned_residents
            view.resident_sessions = cache.residents - len(gone)
            view.kv_resident_tokens = cache.resident_tokens - sum(each.kept for each in gone)
        is_polled = host.spec.queue or host.spec.autoscaling
        if is_polled and (reading := self._needs.reading_of(host.name, replica.id)):
            view.kv_capacity_tokens, view.kv_running_share = reading.capacity, reading.usage
            view.engine_waiting = reading.waiting


def _condition(
    replica: Replica, told: list[ReplicaSample], served_at: float
) -> tuple[State, Trouble | None]:
    """The worst that any router sees. A later call that was served answers a failed one."""
    if replica.draining:
        return State.DRAINING, None
    if down := [each.trouble for each in told if each.is_down and each.trouble]:
        first = min(down, key=lambda trouble: trouble.since)
        return State.STARTING if replica.starting else State.DOWN, first
    served_at = max([served_at, *(each.served_at for each in told)])
    if failing := [t for each in told if (t := each.trouble) and t.latest > served_at]:
        return State.FAILING, min(failing, key=lambda trouble: trouble.since)
    return State.RESTING if any(each.rests_for for each in told) else State.UP, None


def _state_of(replicas: set[State]) -> State:
    if State.UP in replicas:
        unfit = {State.DOWN, State.FAILING, State.RESTING}
        return State.DEGRADED if replicas & unfit else State.UP
    ranked = (State.FAILING, State.RESTING, State.STARTING, State.DOWN, State.DRAINING)
    return next((state for state in ranked if state in replicas), State.DOWN)
