"""The request path: one turn, from its choice of pool to the last byte of its reply."""

import asyncio
import time
import traceback
from contextlib import suppress

from saar_router.policy._lookahead.learning import leave_trail
from saar_router.policy.outcome import Cause, Choice, Refusal
from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import Passage, broken_reply
from saar_router.protocols.pool_errors import PoolError
from saar_router.protocols.usage import Usage
from saar_router.server._inference.costs import note_usage
from saar_router.server._inference.host import TurnHost
from saar_router.server._inference.refusals import cut_off
from saar_router.server._inference.retries import Retries, is_the_requests_fault, traced_code
from saar_router.server._inference.routing import Routing
from saar_router.server._inference.tracing import note_outcome, routing_headers
from saar_router.server._observers.presence import note_presence
from saar_router.server._transport.connection import Connection
from saar_router.server._transport.watchdog import Watchdog
from saar_router.upstream._http.client import PATHS, pool_headers
from saar_router.upstream._http.connections import Unreachable
from saar_router.upstream._http.response import ConnectionFault, PoolResponse

CLIENT_CLOSED_REQUEST = 499

_RELAYED_HEADERS = ("x-request-id", "request-id", "x-codex-turn-state")
_NOT_ROUTED = (Cause.UNKNOWN_MODEL, Cause.NO_MATCH)
_CLOSE_WAIT_SECONDS = 0.25
# A refusal comes at once. A model may think for minutes, and its client wants the reply's id.
_OPENING_HOLD_SECONDS = 0.3


class Exchange:
    def __init__(self, service: TurnHost, connection: Connection, routing: Routing, began: float):
        self._service = service
        self._connection = connection
        self._routing = routing
        self._trace = routing.trace
        self._began = began
        self._retries = Retries(
            service.settings.retries, service.fleet, routing.situation, routing.trace
        )
        self._accepted: tuple[Choice, Passage] | None = None
        self._written = False
        self._settled = False

    async def run(self, task: asyncio.Task[None]) -> None:
        """Raises only the errors of requests that were never routed, and so leave no trace."""
        hold = self._service.settings.header_hold if self._routing.request.stream else None
        self._watchdog = Watchdog(self._connection, task, hold)
        try:
            await self._routing.recall()
            await self._attempt_until_served()
            return
        except ApiError as raised:
            if not self._trace.reason or self._trace.reason in _NOT_ROUTED:
                raise
            error = raised
        except asyncio.CancelledError:
            task.uncancel()
            if self._watchdog.hung_up:
                error = ApiError(CLIENT_CLOSED_REQUEST, "client_closed", "The client hung up.")
            else:
                error = cut_off()
        finally:
            self._watchdog.stop()
        if self._settled:
            return
        if self._trace.reason:
            self._settle(error)
            self._connection.extra_headers = routing_headers(self._trace)
        self._routing.release_request()
        if self._routing.memory.has_open_claim:
            await self._routing.memory.release()
        await self._connection.refuse(self._routing.request.api, error)

    async def _attempt_until_served(self) -> None:
        routing, retries = self._routing, self._retries
        last_called: Choice | None = None
        while True:
            outcome = await routing.choose()
            if isinstance(outcome, Refusal):
                await retries.after_refusal(outcome)
                continue
            try:
                passage = await routing.passage_to(outcome)
            except ApiError as error:
                _drop_frames(error)
                retries.after_untranslatable(outcome, error)
                if last_called:
                    note_outcome(self._trace, routing.situation, last_called)
                continue
            last_called = outcome
            self._trace.pool_api = passage.api
            self._trace.dropped_reasoning = passage.dropped_reasoning
            try:
                return await self._attempt(outcome, passage)
            except ApiError as error:
                _drop_frames(error)
                if passage.started:
                    retries.blame(outcome, error)
                    raise
                retries.after_failure(outcome, error, may_retry=not self._connection.streaming)

    async def _attempt(self, choice: Choice, passage: Passage) -> None:
        routing, connection, name = self._routing, self._connection, choice.pool.name
        headers = pool_headers(passage.api, routing.pool_keys.get(name), connection.headers)
        connection.extra_headers = routing_headers(self._trace)
        self._trace.overhead_ms = self._trace.overhead_ms or self._elapsed_ms()
        self._watchdog.keeps_alive = routing.request.stream
        choice.replica.load += 1
        try:
            async with asyncio.timeout(self._service.settings.first_byte_timeout) as deadline:
                with await self._service.client.call(
                    "POST", choice.replica, PATHS[passage.api], headers, passage.take_body()
                ) as response:
                    if not 200 <= response.status < 300:
                        wait = response.headers.get("retry-after")
                        raise PoolError(passage.api, await response.read(), response.status, wait)
                    for header in _RELAYED_HEADERS:
                        if value := response.headers.get(header):
                            connection.extra_headers.append((header.encode(), value.encode()))
                    relay = self._relay_stream if routing.request.stream else self._relay_body
                    await relay(choice, passage, response, deadline)
        except Unreachable as fault:
            raise ApiError(503, "pool_unreachable", f"Pool {name} cannot be reached.") from fault
        except ConnectionFault as fault:
            raise broken_reply(f"The connection to pool {name} broke.") from fault
        except TimeoutError:
            raise ApiError(504, "pool_timeout", f"Pool {name} was silent for too long.") from None
        finally:
            choice.replica.load -= 1
            self._watchdog.keeps_alive = False

    async def _relay_body(
        self,
        choice: Choice,
        passage: Passage,
        response: PoolResponse,
        deadline: asyncio.Timeout,
    ) -> None:
        body = passage.whole(await response.read())
        response.close()
        deadline.reschedule(None)
        self._accept(choice, passage)
        await self._write_memory(choice, passage)
        self._settle(None)
        await self._connection.respond(response.status, body)

    async def _relay_stream(
        self,
        choice: Choice,
        passage: Passage,
        response: PoolResponse,
        deadline: asyncio.Timeout,
    ) -> None:
        reply, idle = passage.reply, self._service.settings.idle_timeout
        loop_time, renew_at, put_off = asyncio.get_running_loop().time, 0.0, 0
        while not reply.ended:
            if passage.held_opening and not await response.has_more_within(_OPENING_HOLD_SECONDS):
                chunk, events = b"", passage.release_opening()
            else:
                chunk = await response.read_some()
                events = passage.feed(chunk) if chunk else passage.close()
            if not passage.started:
                continue
            if self._accepted is None:
                self._accept(choice, passage)
                self._routing.release_request()
            # Renewing the deadline on every chunk would cost more than relaying the chunk.
            if (now := loop_time()) >= renew_at and not _is_comment(chunk):
                renew_at = now + idle / 10
                deadline.reschedule(renew_at + idle)
            if len(reply.unrecorded) > put_off or reply.ended:
                await self._record_issued(choice, passage)
                put_off = len(reply.unrecorded)
            if reply.ended:
                self._settle(_event_error(passage))
            if events or reply.ended:
                await self._connection.stream(events, last=reply.ended)
                self._watchdog.last_sent = now
        deadline.reschedule(None)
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

    def _accept(self, choice: Choice, passage: Passage) -> None:
        self._accepted = choice, passage
        self._trace.first_byte_ms = self._elapsed_ms()
        leave_trail(self._routing.situation, choice)
        if choice.demand is not None:
            self._trace.demand = choice.demand

    def _settle(self, error: ApiError | None) -> None:
        """Accounts for the turn before its last bytes leave, so its trace can be read at once."""
        self._settled = True
        self._watchdog.stop()
        service, routing, trace = self._service, self._routing, self._trace
        trace.status = 200
        if error:
            trace.error = traced_code(error)
            # A begun stream counts as a failed 200, unless it was the client that went wrong.
            if not self._connection.streaming or is_the_requests_fault(error):
                trace.status = error.status
        trace.latency_ms = self._elapsed_ms()
        if self._accepted is None:
            trace.switched = False
        else:
            choice, passage = self._accepted
            usage = passage.usage or Usage()
            trace.called_tool = passage.reply.called_tool
            if not passage.reply.ended or not self._written:
                routing.memory.write_behind(choice, passage)
            if error is None:
                service.fleet.succeeded(choice.pool, choice.replica)
                service.habits.learn(service.recorder.batch, routing.situation, choice, usage)
            elif failure := passage.failure:
                self._retries.blame(choice, failure)
            note_usage(trace, routing.situation, choice, usage)
            if service.settings.namespace:
                note_presence(service.recorder, routing, choice, passage)
        service.record(trace)

    def _elapsed_ms(self) -> float:
        return round((time.monotonic() - self._began) * 1000, 3)


def _drop_frames(error: BaseException | None) -> None:
    """They hold the body in reference cycles, and the collector counts objects, not bytes."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__


def _is_comment(chunk: bytes) -> bool:
    return chunk.startswith(b":") and b"data:" not in chunk


def _event_error(passage: Passage) -> ApiError | None:
    failure = passage.failure
    if failure is None or is_the_requests_fault(failure):
        return failure
    return broken_reply("The stream ended in an error event.")
