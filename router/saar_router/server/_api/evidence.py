"""The routes that explain the router's choices: the dry run, traces and statistics."""

import asyncio
import re
import time
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Response

from saar_router.memory._ledger.contract import INDEX_LENGTH
from saar_router.policy.outcome import Refusal
from saar_router.protocols.errors import ApiError
from saar_router.protocols.requests.fields import MAX_IDENTIFIER_LENGTH
from saar_router.resources.pool import Api
from saar_router.server._api.context import Context
from saar_router.server._api.host import ApiHost
from saar_router.server._dashboard.fleet.sample import SAMPLE_SECONDS
from saar_router.server._dashboard.overview import recent_activity, status, user_budgets
from saar_router.server._dashboard.timeline import MAX_TURNS, explained, timeline_of
from saar_router.server._inference.offload import read_request
from saar_router.server._inference.refusals import explain
from saar_router.server._inference.routing import Routing

_IDENTIFIER = Query(min_length=1, max_length=MAX_IDENTIFIER_LENGTH)
_EXPLAIN = Query(alias="explain")
_TRACE_ID = Query(pattern="^[0-9a-f]{1,64}$")
_STILL_RUNNING = "This turn is still running. It can be explained once it has ended."
_TIME_OF_ID = re.compile("([0-9a-f]{13})[0-9a-f]{24}")


def json_response(content: object) -> Response:
    """FastAPI's own encoder would stall the streams while it walks a page of traces."""
    return Response(msgspec.json.encode(content), media_type="application/json")


def _has_just_begun(replay_id: str) -> bool:
    """Too lately for the other routers to have told of it."""
    found = _TIME_OF_ID.fullmatch(replay_id)
    return bool(found and abs(time.time() - int(found[1], 16) / 1e6) < 2 * SAMPLE_SECONDS)


def evidence_routes(service: ApiHost) -> APIRouter:
    routes = APIRouter()

    @routes.post("/v1/decision")
    async def dry_run(context: Context, in_words: Annotated[bool, _EXPLAIN] = False) -> Response:
        connection = context.connection
        body = await connection.read_body(service.settings.max_body_bytes)
        request = await read_request(Api.CHAT, body)
        caller, headers = context.caller, connection.headers
        routing = Routing(service, request, headers, caller.name, user=caller.user, dry_run=True)
        await routing.recall()
        if isinstance(outcome := await routing.choose(), Refusal):
            raise explain(outcome, routing.situation)
        if not in_words:
            return json_response(routing.trace)
        trace = msgspec.to_builtins(routing.trace)
        return json_response(explained(trace, with_addresses=caller.admin))

    async def is_running(name: str, caller: str | None) -> bool:
        watch = service.watch
        return watch.runs_here(name, caller) or await watch.runs_elsewhere(name, caller)

    async def find_trace(replay_id: str, caller: str | None) -> dict[str, Any] | None:
        is_id = replay_id.isascii() and replay_id.isalnum()
        return await service.reports.trace(replay_id, caller) if is_id else None

    async def session_traces(session_id: str, caller: str | None) -> list[dict[str, Any]]:
        return await service.reports.end_of_session(caller, session_id, MAX_TURNS)

    @routes.get("/v1/router_replay/{replay_id}")
    async def trace(replay_id: str, context: Context) -> Response:
        if found := await find_trace(replay_id, context.caller.view):
            return json_response(found)
        if await is_running(replay_id, context.caller.view):
            raise ApiError(404, "trace_not_found", _STILL_RUNNING)
        message = "No trace has this id: it is unknown, has expired, or its turn is still running."
        raise ApiError(404, "trace_not_found", message)

    @routes.get("/v1/router_replay")
    async def traces(
        context: Context,
        session_id: Annotated[str | None, _IDENTIFIER] = None,
        after: Annotated[str | None, _TRACE_ID] = None,
        limit: Annotated[int, Query(ge=1, le=INDEX_LENGTH)] = 100,
        order: Literal["asc", "desc"] | None = None,
    ) -> Response:
        """A session reads best from its start, all traffic from its end."""
        newest_first = order == "desc" if order else session_id is None
        found = await service.reports.traces(
            context.caller.view, session_id, after=after, limit=limit + 1, newest_first=newest_first
        )
        page = found[:limit]
        listing: dict[str, Any] = {"object": "list", "data": page, "has_more": len(found) > limit}
        return json_response(listing | {"last_id": page[-1]["id"] if page else None})

    @routes.get("/v1/routing/session-stats")
    async def session_stats(session_id: Annotated[str, _IDENTIFIER], context: Context) -> Response:
        if found := await service.reports.session_stats(session_id, context.caller.view):
            return json_response(found)
        raise ApiError(404, "session_not_found", "No turn of this session is on record.")

    @routes.get("/v1/routing/timeline")
    async def timeline(id: Annotated[str, _IDENTIFIER], context: Context) -> Response:
        """`id` names a session, or else one turn of the session that is wanted."""
        view, is_admin = context.caller.view, context.caller.admin
        # Asked first, or a turn that ends meanwhile would be neither running nor on record.
        was_running = service.watch.runs_here(id, view)
        found = await session_traces(id, view)
        if not found and (turn := await find_trace(id, view)):
            view = turn["caller"]
            found = await session_traces(turn["session_id"], view)
            if all(other["id"] != id for other in found):
                return json_response(timeline_of([turn], is_excerpt=True, with_addresses=is_admin))
        if not found:
            raise await why_missing(id, view, was_running)
        session = found[0]["session_id"]
        requests = await service.reports.requests_of_session(session, view)
        # Wording a long session would stall the streams.
        answer = await asyncio.to_thread(
            timeline_of, found, requests=requests, with_addresses=is_admin
        )
        answer.running = await is_running(session, view)
        return json_response(answer)

    async def why_missing(name: str, caller: str | None, was_running: bool) -> ApiError:
        if was_running or await is_running(name, caller):
            return ApiError(404, "turn_running", _STILL_RUNNING)
        message = "No session or turn has this id: it is unknown, expired or another caller's."
        if service.watch.is_shared and _has_just_begun(name):
            message += " It is only seconds old, so it may also be running on another router."
        return ApiError(404, "session_not_found", message)

    @routes.get("/v1/routing/recent")
    async def recent(context: Context) -> Response:
        latest = await service.reports.latest_encoded(context.caller.view)
        return json_response(recent_activity(latest, with_addresses=context.caller.admin))

    @routes.get("/v1/routing/status")
    async def routing_status(context: Context) -> Response:
        loaded, caller = service.loaded, context.caller
        budgets = user_budgets(loaded.configuration.callers, caller)
        return json_response(status(loaded.table, caller) | {"user_budgets": budgets})

    @routes.get("/v1/stats")
    async def stats(context: Context) -> Response:
        shadows = {
            route.name: route.rules.shadow_policy
            for route in service.loaded.table.routes.values()
            if route.rules.shadow_policy
        }
        return json_response(await service.reports.stats(context.caller.view, shadows))

    return routes
