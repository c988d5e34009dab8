"""`count_tokens`, which touches no memory and never fails for a pool's sake."""

from contextlib import suppress
from typing import Annotated

import msgspec
from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from saar_router.policy.outcome import Cause, Choice
from saar_router.protocols._reported import MAX_PLAUSIBLE_TOKENS
from saar_router.protocols.errors import ApiError
from saar_router.resources.pool import Api
from saar_router.server._api.context import Context
from saar_router.server._api.host import ApiHost
from saar_router.server._inference.offload import read_request
from saar_router.server._inference.refusals import explain
from saar_router.server._inference.routing import Routing
from saar_router.upstream._calls.dispatcher import Purpose, Target

_PATH = "/messages/count_tokens"
_TIMEOUT_SECONDS = 5


class _Count(msgspec.Struct):
    input_tokens: Annotated[int, msgspec.Meta(ge=0, le=MAX_PLAUSIBLE_TOKENS)]


async def _ask_pool(service: ApiHost, routing: Routing, choice: Choice) -> int | None:
    if routing.request.size.has_images and not choice.pool.spec.takes_images:
        return None
    errand = service.dispatcher.errand(
        Purpose.LOOKUP, routing.pool_keys, routing.situation.turn.headers
    )
    target = Target(choice.pool, choice.replica, Api.MESSAGES)
    body = routing.request.encode({"model": choice.pool.spec.model})
    with suppress(ApiError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        reply = await errand.fetch(target, _TIMEOUT_SECONDS, body, path=_PATH)
        return msgspec.json.decode(reply, type=_Count).input_tokens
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
