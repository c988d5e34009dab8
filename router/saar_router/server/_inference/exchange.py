"""One turn, from its choice of pool to the last byte of its reply. It reads top to bottom."""

import asyncio
import logging
import time
from contextlib import suppress

import msgspec

from saar_router._frames import drop_frames
from saar_router.policy._admission.turns import awaits_replica
from saar_router.policy._settling.reply import ReplyFacts
from saar_router.policy._settling.settle import accept, settle
from saar_router.policy.outcome import Cause, Choice, Refusal
from saar_router.protocols._faults import Fault
from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import Passage, broken_reply
from saar_router.resources.pool import Api
from saar_router.server._inference.host import TurnHost
from saar_router.server._inference.refusals import cut_off, internal_error
from saar_router.server._inference.retries import Retries
from saar_router.server._inference.routing import Routing
from saar_router.server._inference.shortcut import Shortcut
from saar_router.server._inference.tracing import note_outcome, note_settlement, routing_headers
from saar_router.server._inference.waiting import Waiting
from saar_router.server._inference.wanting import Wanting
from saar_router.server._observers.result import Answer, PoolCall, TurnResult, publish
from saar_router.server._transport.connection import Connection
from saar_router.server._transport.watchdog import Watchdog
from saar_router.upstream._calls.blame import fault_in, is_the_requests_fault, traced_code
from saar_router.upstream._calls.dispatcher import Call, Purpose, Target
from saar_router.upstream._calls.pool_queue import PoolQueue
from saar_router.upstream._http.response import ConnectionFault, PoolResponse

CLIENT_CLOSED_REQUEST = 499

_RELAYED_HEADERS = ("x-request-id", "request-id", "x-codex-turn-state")
_NOT_ROUTED = (Cause.UNKNOWN_MODEL, Cause.NO_MATCH)
_CLOSE_WAIT_SECONDS = 0.25
# A refusal comes at once. A model may think for minutes, and its client wants the reply's id.
_OPENING_HOLD_SECONDS = 0.3

log = logging.getLogger(__name__)


class Exchange:
    def __init__(self, service: TurnHost, connection: Connection, routing: Routing, began: float):
        self._service = service
        self._connection = connection
        self._routing = routing
        self._trace = routing.trace
        self._began = began
        self._errand = service.dispatcher.errand(
            Purpose.TURN, routing.pool_keys, connection.headers
        )
        self._retries = Retries(
            service.settings.retries, self._errand.blame, routing.situation, routing.trace
        )
        if routing.request.api is not Api.MESSAGES:
            self._errand.forget_version()
        self._accepted: tuple[Choice, Passage] | None = None
        self._unanswered: tuple[Choice, Passage] | None = None
        self._waiting: Waiting | None = None
        dispatcher = service.dispatcher
        self._wanting = Wanting(dispatcher, routing.situation) if dispatcher.meters else None
        self._calls: list[PoolCall] = []
        self._written = False
        self._ended = False

    async def run(self, task: asyncio.Task[None]) -> None:
        """Raises only the errors of requests that were never routed, and so leave no trace."""
        hold = self._service.settings.header_hold if self._routing.request.stream else None
        self._watchdog = Watchdog(self._connection, task, hold)
        try:
            await self._routing.recall()
            await self._attempt_until_served()
            return
        except ApiError as raised:
            is_routed = self._trace.reason and self._trace.reason not in _NOT_ROUTED
            if not is_routed and not self._trace.cost:
                self._settle_account()
                self._connection.extra_headers = self._limit_headers()
                raise
            drop_frames(raised)
            error = raised
        except asyncio.CancelledError:
            task.uncancel()
            if self._watchdog.hung_up:
                error = ApiError(CLIENT_CLOSED_REQUEST, "client_closed", "The client hung up.")
            else:
                error = cut_off()
        except Exception:
            log.exception("A request failed inside the router")
            error = internal_error()
        finally:
            self._watchdog.stop()
            if self._wanting:
                self._wanting.end(None)
        if self._ended:
            return
        self._trace.reason = self._trace.reason or error.code
        try:
            self._end(error)
        finally:
            self._settle_account()
            self._leave_queue(None)
            if self._routing.memory.has_open_claim:
                await self._routing.memory.release()
        self._connection.extra_headers = routing_headers(self._trace) + self._limit_headers()
        self._routing.release_request()
        await self._connection.refuse(self._routing.request.api, error)

    async def _attempt_until_served(self) -> None:
        routing, retries = self._routing, self._retries
        last_called: Choice | None = None
        while True:
            outcome = await routing.choose()
            if self._wanting:
                self._wanting.note(outcome)
            if outcome.pool and (queue := self._errand.queues.get(outcome.pool.name)):
                if (admitted := await self._pass_through(queue, outcome)) is None:
                    continue
                outcome = admitted
            if isinstance(outcome, Refusal):
                await retries.after_refusal(outcome)
                continue
            passage = await self._passage_to(outcome) if retries.may_call(outcome) else None
            if passage is None:
                self._leave_queue(None)
                if last_called:
                    note_outcome(self._trace, routing.situation, last_called)
                continue
            last_called, call = outcome, PoolCall(outcome, passage.api, self._elapsed_ms())
            self._calls.append(call)
            self._unanswered = outcome, passage
            try:
                return await self._attempt(outcome, passage)
            except ApiError as error:
                self._unanswered = None
                drop_frames(error)
                if passage.started:
                    raise
                call.ended_ms, call.error = self._elapsed_ms(), traced_code(error)
                self._leave_queue(None)
                is_stale = fault_in(error) is Fault.STALE_REASONING
                if is_stale and routing.memory.disown_reasoning(outcome):
                    retries.after_cure(outcome, error)
                else:
                    retries.after_failure(outcome, error, may_retry=not self._connection.streaming)

    async def _pass_through(
        self, queue: PoolQueue, outcome: Choice | Refusal
    ) -> Choice | Refusal | None:
        """None when the turn must be decided again."""
        routing = self._routing
        if isinstance(outcome, Refusal) and not awaits_replica(routing.situation, outcome):
            return outcome
        self._waiting = self._waiting or Waiting(routing)
        if not routing.is_outdated and (choice := await self._waiting.admit(queue, outcome)):
            self._watchdog.last_sent = asyncio.get_running_loop().time()
            return choice
        self._leave_queue(None)
        if routing.is_outdated:
            routing.follow_reload()
            self._errand.pool_keys = routing.pool_keys
        return None

    def _leave_queue(self, reply: ReplyFacts | None) -> None:
        if self._waiting:
            self._waiting.release(reply)

    async def _passage_to(self, choice: Choice) -> Passage | None:
        """None when the request cannot be put in the pool's API, and another pool may take it."""
        try:
            passage = await self._routing.passage_to(choice)
        except ApiError as error:
            drop_frames(error)
            self._retries.after_untranslatable(choice, error)
            return None
        self._trace.pool_api = passage.path.removeprefix("/") or passage.api
        self._trace.dropped_reasoning = passage.dropped_reasoning
        self._trace.dropped_images = passage.dropped_images
        return passage

    async def _attempt(self, choice: Choice, passage: Passage) -> None:
        connection, is_stream = self._connection, self._routing.request.stream
        target = Target(choice.pool, choice.replica, passage.api, passage.path)
        connection.extra_headers = routing_headers(self._trace) + self._limit_headers()
        self._trace.overhead_ms = self._trace.overhead_ms or self._overhead_ms()
        self._watchdog.keeps_alive = is_stream
        try:
            async with self._errand.call(target, self._service.settings.first_byte_timeout) as call:
                try:
                    response = await call.send(passage.take_body())
                finally:
                    self._trace.changes = passage._changes + self._errand.changes
                for header in _RELAYED_HEADERS:
                    if value := response.headers.get(header):
                        connection.extra_headers.append((header.encode(), value.encode()))
                if is_stream:
                    await self._relay_stream(choice, passage, response, call)
                    return
                body = passage.whole(await response.read())
        finally:
            self._watchdog.keeps_alive = False
        await self._write_memory(self._accept(choice, passage), passage)
        self._end(None)
        await connection.respond(response.status, body)

    async def _relay_stream(
        self, choice: Choice, passage: Passage, response: PoolResponse, call: Call
    ) -> None:
        reply, idle, put_off = passage.reply, self._service.settings.idle_timeout, 0
        shortcut = Shortcut(passage, self._connection.peer, self._watchdog, call.deadline, idle)
        while not reply.ended:
            if self._accepted and self._connection.streaming:
                chunk, events = b"", await shortcut.follow(response)
            elif passage.held_opening and not await response.has_more_within(_OPENING_HOLD_SECONDS):
                chunk, events = b"", passage.release_opening()
            else:
                chunk = await response.read_some()
                events = passage.feed(chunk) if chunk else passage.close()
            if not passage.started:
                continue
            if self._accepted is None:
                choice, call.answered = self._accept(choice, passage), True
                self._routing.release_request()
                shortcut.renew_deadline(chunk)
            if len(reply.unrecorded) > put_off or reply.ended:
                await self._record_issued(choice, passage)
                put_off = len(reply.unrecorded)
            if reply.ended:
                call.finish(passage.failure)
                self._end(_event_error(passage))
            if events or reply.ended:
                await self._connection.stream(events, last=reply.ended)
                self._watchdog.last_sent = asyncio.get_running_loop().time()
        if not response.ended:
            # The connection can be used again only once it is read to its end.
            with suppress(TimeoutError, ConnectionFault):
                async with asyncio.timeout(_CLOSE_WAIT_SECONDS):
                    await response.read()

    async def _record_issued(self, choice: Choice, passage: Passage) -> None:
        """One awaited write precedes the first bytes that a client can act on."""
        reply, request = passage.reply, self._routing.request
        if not self._written and (reply.called_tool or reply.ended):
            await self._write_memory(choice, passage)
        elif not self._written and request.background:
            await self._routing.memory.write(choice, passage)
        elif self._written or request.asks_to_store:
            self._routing.memory.write_behind(choice, passage)

    async def _write_memory(self, choice: Choice, passage: Passage) -> None:
        await self._routing.memory.write(choice, passage)
        self._written = True

    def _accept(self, choice: Choice, passage: Passage) -> Choice:
        self._trace.first_byte_ms = self._elapsed_ms()
        choice = accept(self._routing.situation, choice)
        self._accepted, self._unanswered = (choice, passage), None
        return choice

    def _end(self, error: ApiError | None) -> None:
        """Every turn ends here, before its last bytes leave, so its trace can be read at once."""
        self._watchdog.stop()
        routing, trace, answer = self._routing, self._trace, None
        trace.status, trace.latency_ms = 200, self._elapsed_ms()
        if error:
            trace.error = traced_code(error)
            # A begun stream counts as a failed 200, unless it was the client that went wrong.
            if not self._connection.streaming or is_the_requests_fault(error):
                trace.status = error.status
        # Taken, so that a turn whose settling fails still ends, as an internal error.
        accepted, self._accepted = self._accepted, None
        if accepted:
            choice, passage = accepted
            if not passage.reply.ended or not self._written:
                routing.memory.write_behind(choice, passage, is_last=True)
            reply = routing.memory.facts_of(choice, passage)
            self._leave_queue(reply)
            if self._wanting:
                self._wanting.end(reply)
            answer = Answer(choice, passage, settle(routing.situation, choice, reply))
            note_settlement(trace, choice, reply, answer.settlement)
        else:
            trace.switched, trace.home = False, None
            self._charge_abandoned_call()
        self._settle_account()
        encoded, self._ended = msgspec.json.encode(trace), True
        result = TurnResult(trace, encoded, routing.request, routing.situation, answer, self._calls)
        publish(self._service.observers, result)

    def _charge_abandoned_call(self) -> None:
        """A pool bills a prompt whether or not anyone waits for its answer."""
        abandoned, self._unanswered = self._unanswered, None
        if abandoned:
            choice, situation = abandoned[0], self._routing.situation
            reply = self._routing.memory.facts_of(*abandoned)
            note_settlement(self._trace, choice, reply, settle(situation, choice, reply))

    def _limit_headers(self) -> list[tuple[bytes, bytes]]:
        return reservation.headers if (reservation := self._routing.reservation) else []

    def _settle_account(self) -> None:
        if reservation := self._routing.reservation:
            reservation.settle(self._trace)

    def _overhead_ms(self) -> float:
        trace, reservation = self._trace, self._routing.reservation
        if not trace.queue and not reservation:
            return self._elapsed_ms()
        waited = sum((stop.waited_ms for stop in trace.queue), 0.0)
        return round(self._elapsed_ms() - waited - (reservation.waited_ms if reservation else 0), 3)

    def _elapsed_ms(self) -> float:
        return round((time.monotonic() - self._began) * 1e6) / 1000


def _event_error(passage: Passage) -> ApiError | None:
    failure = passage.failure
    if failure is None or is_the_requests_fault(failure):
        return failure
    return broken_reply("The stream ended in an error event.")
