"""One day in simulated time: the router's own queue and meter, in front of modelled replicas."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple

from benchmarks.autoscaling.day import DAY, HOUR
from benchmarks.autoscaling.scalers import BySessions, Scaler
from benchmarks.fleet.engine import Engine, Hardware, Request
from benchmarks.fleet.workload import Agent
from benchmarks.performance.figures import percentile
from saar_router.policy._admission.admission import Admission
from saar_router.policy._admission.occupancy import Reading
from saar_router.policy._admission.placement import Limits
from saar_router.policy._admission.ticket import Denied, Placed, Ticket
from saar_router.policy._scaling.meter import Meter, OpenTurn, waiting_turns
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy.state import Replica
from saar_router.resources.pool import Queue

START_SECONDS = 300
LOOK_SECONDS = 5
_QUEUE_TICK_SECONDS = 1
_RETRY_SECONDS = 30
_HARDWARE = Hardware()


class Figures(NamedTuple):
    gpu_hours: float
    p95_wait: float
    """From a turn's first sending to its first token."""
    p99_wait: float
    worst_hour_p95_wait: float
    p95_latency: float
    most_replicas: float
    starts: float
    turns: float


@dataclass(eq=False)
class _Machine:
    replica: Replica
    engine: Engine
    created_at: float
    due: float = math.inf


@dataclass(eq=False)
class _Call:
    agent: Agent
    index: int
    after_last: Callable[[], None]
    sent_at: float
    wanting: OpenTurn
    ticket: Ticket | None = None
    first_token_at: float | None = None


class Simulation:
    def __init__(self, scaler: Scaler) -> None:
        self._scaler, self._now = scaler, 0.0
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._serials = count()
        self._admission = Admission(Limits(Queue().max_wait_seconds, Queue().max_requests))
        self._meter = Meter(0)
        if isinstance(scaler, BySessions):
            self._meter.live_seconds = scaler.live_seconds
        self._machines: dict[str, _Machine] = {}
        self._queued: dict[Ticket, _Call] = {}
        self._running: dict[Request, _Call] = {}
        self._calls: list[_Call] = []
        self._latencies: list[float] = []
        self._gpu_seconds = self._most = self._starts = 0
        self._is_ticking = False

    def run(self, arrivals: Sequence[tuple[float, Agent]]) -> Figures:
        for moment, agent in arrivals:
            self._at(moment, partial(self._send, agent, 0, lambda: None))
        self._at(0, self._look)
        while self._events[0][0] < DAY:
            self._now, _, act = heapq.heappop(self._events)
            act()
            self._pass_on()
        return self._figures()

    def _at(self, moment: float, act: Callable[[], None]) -> None:
        heapq.heappush(self._events, (moment, next(self._serials), act))

    # The users.

    def _send(self, agent: Agent, index: int, after_last: Callable[[], None]) -> None:
        if index == len(agent.turns):
            after_last()
            return
        tokens = self._own(agent.turns[index].step.prompt_tokens)
        wanting = self._meter.open(agent.session + agent.name, tokens, self._now)
        self._calls.append(_Call(agent, index, after_last, self._now, wanting))
        self._join(self._calls[-1])

    def _go_on(self, call: _Call) -> None:
        turn = call.agent.turns[call.index]
        send_next = partial(self._send, call.agent, call.index + 1, call.after_last)
        ended = count(1)
        for agent in turn.sub_agents:
            self._send(
                agent, 0, lambda: send_next() if next(ended) == len(turn.sub_agents) else None
            )
        if not turn.sub_agents:
            self._at(self._now + turn.step.gap, send_next)

    # The router.

    def _own(self, tokens: int) -> int:
        return self._admission.occupancy.experience.own(tokens)

    def _join(self, call: _Call, earlier: Ticket | None = None) -> None:
        ticket = call.ticket = Ticket(
            session=call.agent.session + call.agent.name,
            estimate=call.agent.turns[call.index].step.prompt_tokens,
            again=earlier is not None,
            arrived=earlier.arrived if earlier else self._now,
            since=earlier.since if earlier else self._now,
        )
        self._queued[ticket] = call
        self._admission.arrive(ticket, self._now)

    def _tick(self) -> None:
        self._is_ticking = False
        for ticket in self._admission.line.tickets:
            if self._admission.deadline(ticket, self._now - _QUEUE_TICK_SECONDS) <= self._now:
                self._admission.expire(ticket, self._now)
        self._admission.advance(self._now)

    def _pass_on(self) -> None:
        while answered := self._admission.take_answered():
            for ticket in answered:
                call = self._queued.pop(ticket)
                if isinstance(ticket.answer, Placed):
                    self._submit(call, self._machines[ticket.replica])
                elif ticket.answer is Denied.CHANGED:
                    self._join(call, ticket)
                else:
                    self._at(self._now + _RETRY_SECONDS, partial(self._join, call))
        if self._admission.line and not self._is_ticking:
            self._is_ticking = True
            self._at(self._now + _QUEUE_TICK_SECONDS, self._tick)

    def _finish(self, call: _Call, request: Request) -> None:
        reply = ReplyFacts(
            now=self._now,
            prompt_tokens=request.prompt_tokens,
            cached_tokens=request.cached_tokens,
            output_tokens=request.output_tokens,
        )
        self._admission.finish(call.ticket, self._now, reply)
        self._admission.advance(self._now)
        call.wanting.tokens = self._own(request.prompt_tokens + request.output_tokens)
        self._meter.close(call.wanting, self._now)
        self._latencies.append(self._now - call.sent_at)
        self._go_on(call)

    # The replicas.

    def _submit(self, call: _Call, machine: _Machine) -> None:
        self._advance(machine)
        turn = call.agent.turns[call.index]
        request = Request(turn.prompt, turn.step.output_tokens)
        self._running[request] = call
        machine.engine.submit(request, self._now)
        self._schedule(machine)

    def _schedule(self, machine: _Machine) -> None:
        if machine.due != machine.engine.due < math.inf:
            machine.due = machine.engine.due
            self._at(machine.due, partial(self._advance, machine))

    def _advance(self, machine: _Machine) -> None:
        for request in machine.engine.advance(self._now):
            self._running[request].first_token_at = request.first_token_at
            if request.finished_at is not None:
                self._finish(self._running.pop(request), request)
        self._schedule(machine)

    # The operator.

    def _look(self) -> None:
        occupancy, machines = self._admission.occupancy, self._machines.values()
        ready = [m for m in machines if m.replica.healthy and not m.replica.draining]
        readings = [_reading(machine.engine) for machine in ready]
        for machine, reading in zip(ready, readings, strict=True):
            occupancy.measure(machine.replica.id, reading)
        self._meter.measure(len(ready), readings)
        self._meter.look(waiting_turns(readings, len(self._admission.line)), self._now)
        in_flight = len(self._queued) + len(self._running)
        self._resize(self._scaler.count(self._meter.need(self._now), in_flight, self._now))
        self._gpu_seconds += LOOK_SECONDS * len(self._machines)
        self._at(self._now + LOOK_SECONDS, self._look)

    def _resize(self, wanted: int) -> None:
        """Unready replicas go first, then those with the fewest sessions, once their calls end."""
        seats, machines = self._admission.occupancy.seats, self._machines
        before = [(name, m.replica.healthy, m.replica.draining) for name, m in machines.items()]
        staying = [machine for machine in machines.values() if not machine.replica.draining]
        staying.sort(key=lambda m: (not m.replica.healthy, -seats[m.replica.id].cache.residents))
        for machine in staying[wanted:]:
            machine.replica.draining = True
        for _ in range(wanted - len(staying)):
            self._starts += 1
            replica = Replica(str(self._starts), healthy=False, starting=True)
            # The day begins with its first replicas ready.
            created_at = self._now or -START_SECONDS
            machines[replica.id] = _Machine(replica, Engine(_HARDWARE), created_at)
        for name, machine in list(machines.items()):
            if self._now - machine.created_at >= START_SECONDS:
                machine.replica.healthy, machine.replica.starting = True, False
            if machine.replica.draining and not seats[name].calls:
                del machines[name]
        self._most = max(self._most, wanted)
        if before != [
            (name, m.replica.healthy, m.replica.draining) for name, m in machines.items()
        ]:
            self._admission.occupancy.list_replicas([m.replica for m in machines.values()])
            self._admission.review(self._now)

    def _figures(self) -> Figures:
        by_hour = defaultdict(list)
        for call in self._calls:
            # A turn that is still waiting counts, or starving a session would look good.
            by_hour[call.sent_at // HOUR].append((call.first_token_at or DAY) - call.sent_at)
        waits = [wait for hour in by_hour.values() for wait in hour]
        return Figures(
            gpu_hours=self._gpu_seconds / HOUR,
            p95_wait=percentile(waits, 95),
            p99_wait=percentile(waits, 99),
            worst_hour_p95_wait=max(percentile(hour, 95) for hour in by_hour.values()),
            p95_latency=percentile(self._latencies, 95),
            most_replicas=self._most,
            starts=self._starts,
            turns=len(self._latencies),
        )


def _reading(engine: Engine) -> Reading:
    return Reading(
        capacity=engine.hardware.kv_tokens,
        usage=engine.cache.held_tokens / engine.hardware.kv_tokens,
        running=len(engine.running),
        waiting=len(engine.waiting),
    )
