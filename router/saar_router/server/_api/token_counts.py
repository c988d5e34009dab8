"""`count_tokens`, which touches no memory and never fails for a pool's sake."""

import asyncio
from contextlib import suppress

import msgspec
from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from saar_router.policy.outcome import Cause, Choice
from saar_router.resources.pool import Api
from saar_router.server._api.context import Context
from saar_router.server._api.host import ApiHost
from saar_router.server._inference.offload import read_request
from saar_router.server._inference.refusals import explain
from saar_router.server._inference.routing import Routing
from saar_router.upstream._http.client import pool_headers
from saar_router.upstream._http.response import ConnectionFault

_PATH = "/messages/count_tokens"
_TIMEOUT_SECONDS = 5


class _Count(msgspec.Struct):
    input_tokens: int


async def _ask_pool(service: ApiHost, routing: Routing, choice: Choice) -> int | None:
    pool, client_headers = choice.pool, routing.situation.turn.headers
    headers = pool_headers(Api.MESSAGES, routing.pool_keys.get(pool.name), client_headers)
    body = routing.request.encode({"model": pool.spec.model})
    with suppress(ConnectionFault, TimeoutError, msgspec.DecodeError):
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            with await service.client.call("POST", choice.replica, _PATH, headers, body) as reply:
                return msgspec.json.decode(await reply.read(), type=_Count).input_tokens
    return None


def token_routes(service: ApiHost) -> APIRouter:
    routes = APIRouter()

    @routes.post(f"/v1{_PATH}")
    async def count_tokens(context: Context) -> Response:
        connection = context.connection
        body = await connection.read_body(service.settings.max_body_bytes)
        request = await read_request(Api.MESSAGES, body)
        routing = Routing(service, request, connection.headers, context.caller.name, dry_run=True)
        outcome = await routing.decide_without_memory()
        counted = None
        if not isinstance(outcome, Choice):
            if outcome.cause in (Cause.UNKNOWN_MODEL, Cause.FORBIDDEN):
                raise explain(outcome, routing.situation)
        # Signed reasoning goes only to its issuer, which is not known without memory.
        elif Api.MESSAGES in outcome.pool.spec.apis and not (
            request.has_signed_reasoning or request.last_translated_reasoning
        ):
            counted = await _ask_pool(service, routing, outcome)
        return JSONResponse(
            {"input_tokens": counted or max(1, request.context_tokens)},
            headers={"x-saar-token-count": "pool" if counted else "estimate"},
        )

    return routes
