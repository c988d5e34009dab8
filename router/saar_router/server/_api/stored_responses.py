"""Retrieving, cancelling and deleting a stored response, on the replica that issued it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from saar_router.memory._sessions import keys
from saar_router.policy.state import Pool, Replica
from saar_router.protocols.errors import ApiError
from saar_router.protocols.passage import broken_reply
from saar_router.protocols.pool_errors import PoolError
from saar_router.protocols.replies.base import Issued
from saar_router.resources.pool import Api
from saar_router.server._api.context import Context
from saar_router.server._api.host import ApiHost
from saar_router.server._callers.access import Caller
from saar_router.server._inference.refusals import key_refused
from saar_router.upstream._calls.dispatcher import Call, Purpose, Target
from saar_router.upstream._http.response import ConnectionFault, PoolResponse

_EVENT_STREAM = "text/event-stream"


async def _issuer(service: ApiHost, caller: Caller, response_id: str) -> tuple[Pool, Replica]:
    lookups = [keys.issued_key(caller.name, Issued.STORED_ID, response_id)]
    if caller.admin:
        lookups.append(keys.anyones_key(Issued.STORED_ID, response_id))
    snapshot = await service.memory.read(None, lookups)
    owner = next(filter(None, map(snapshot.owners.get, lookups)), None)
    if owner is None and snapshot.degraded:
        raise ApiError(503, "memory_unavailable", "Session memory is unreachable. Retry shortly.")
    issuers = [
        (pool, replica)
        for pool in service.loaded.table.pools.values()
        if Api.RESPONSES in pool.spec.apis and pool.spec.may_store_responses
        for replica in pool.replicas
        # Without a record the id could be any caller's, so only an admin may try the one replica.
        if ((pool.name, replica.id) == (owner.pool, owner.replica) if owner else caller.admin)
    ]
    if len(issuers) != 1 or not response_id.strip("."):
        message = (
            "No replica is known to store this response: it is unknown, or its issuer is gone."
        )
        raise ApiError(404, "response_not_found", message, param="response_id")
    pool, replica = issuers[0]
    if not pool.spec.admits(caller.name):
        message = f"Pool {pool.name} leaves this caller out of its allowedCallers."
        raise ApiError(403, "pool_not_allowed", message)
    return pool, replica


class _Relayed(StreamingResponse):
    """A stored stream. It holds its call open, and closes it however the client leaves."""

    def __init__(
        self, response: PoolResponse, open_call: AsyncExitStack, headers: dict[str, str]
    ) -> None:
        super().__init__(_pieces(response), 200, headers, _EVENT_STREAM)
        self._open_call = open_call

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._open_call:
            await super().__call__(scope, receive, send)


async def _pieces(response: PoolResponse) -> AsyncIterator[bytes]:
    try:
        while chunk := await response.read_some():
            yield chunk
    except ConnectionFault:
        yield b"\n\n" + broken_reply("The connection to the pool broke.").event(Api.RESPONSES)


async def _forward(call: Call, method: str, path: str, headers: dict[str, str]) -> Response:
    async with AsyncExitStack() as open_call:
        await open_call.enter_async_context(call)
        response = await call.send(b"", method, path)
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if response.status != 200 or kind != _EVENT_STREAM:
            return Response(await response.read(), response.status, headers, "application/json")
        call.deadline.reschedule(None)
        return _Relayed(response, open_call.pop_all(), headers)


def stored_response_routes(service: ApiHost) -> APIRouter:
    routes = APIRouter()

    @routes.get("/v1/responses")
    async def refuse_websocket() -> Response:
        """Codex falls back to HTTP at once on a 426."""
        raise ApiError(426, "websocket_not_supported", "Send POST /v1/responses, over plain HTTP.")

    @routes.get("/v1/responses/{response_id}")
    @routes.delete("/v1/responses/{response_id}")
    @routes.post("/v1/responses/{response_id}/cancel")
    @routes.get("/v1/responses/{response_id}/input_items")
    async def forward(response_id: str, request: Request, context: Context) -> Response:
        pool, replica = await _issuer(service, context.caller, response_id)
        pool_keys = service.loaded.configuration.pool_keys
        action = request.scope["path"].removeprefix(f"/v1/responses/{response_id}")
        query = urlencode(request.query_params.multi_items())
        path = f"/responses/{quote(response_id, safe='')}{action}{query and '?'}{query}"
        errand = service.dispatcher.errand(Purpose.LOOKUP, pool_keys, context.connection.headers)
        call = errand.call(Target(pool, replica, Api.RESPONSES), service.settings.idle_timeout)
        served_by = {"x-vsr-selected-model": pool.name, "x-model-router-selected-model": pool.name}
        try:
            return await _forward(call, request.method, path, served_by)
        except PoolError as error:
            if error.status < 400:
                raise ApiError(502, "pool_error", error.message) from None
            raise key_refused(pool.name) if error.refuses_key else error from None
        except ApiError as error:
            if error.status == 502 and not error.__cause__:
                raise
            raise ApiError(
                503, "pool_unreachable", f"Pool {pool.name} cannot be reached."
            ) from None

    return routes
