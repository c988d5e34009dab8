"""Retrieving, cancelling and deleting a stored response, on the replica that issued it."""

import asyncio
from collections.abc import AsyncIterator
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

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
from saar_router.upstream._http.client import pool_headers
from saar_router.upstream._http.response import ConnectionFault, PoolResponse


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


async def _relayed(response: PoolResponse) -> AsyncIterator[bytes]:
    with response:
        try:
            while chunk := await response.read_some():
                yield chunk
        except ConnectionFault:
            yield b"\n\n" + broken_reply("The connection to the pool broke.").event(Api.RESPONSES)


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
        action = request.scope["path"].removeprefix(f"/v1/responses/{response_id}")
        query = urlencode(request.query_params.multi_items())
        path = f"/responses/{quote(response_id, safe='')}{action}{query and '?'}{query}"
        key = service.loaded.configuration.pool_keys.get(pool.name)
        headers = pool_headers(Api.RESPONSES, key, context.connection.headers)
        served_by = {"x-vsr-selected-model": pool.name, "x-model-router-selected-model": pool.name}
        try:
            async with asyncio.timeout(service.settings.idle_timeout):
                response = await service.client.call(request.method, replica, path, headers)
                kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
                if response.status == 200 and kind == "text/event-stream":
                    return StreamingResponse(_relayed(response), 200, served_by, kind)
                with response:
                    body = await response.read()
        except (ConnectionFault, TimeoutError):
            raise ApiError(
                503, "pool_unreachable", f"Pool {pool.name} cannot be reached."
            ) from None
        if response.status >= 400:
            wait = response.headers.get("retry-after")
            error = PoolError(Api.RESPONSES, body, response.status, wait)
            raise key_refused(pool.name) if error.refuses_key else error
        return Response(body, response.status, served_by, "application/json")

    return routes
