"""Every route but the three inference ones, which `app` serves without FastAPI."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.protocols.errors import ApiError, invalid_request
from saar_router.resources.pool import Api
from saar_router.server._api.budgets import budget_routes
from saar_router.server._api.evidence import evidence_routes
from saar_router.server._api.fleet import fleet_routes
from saar_router.server._api.host import ApiHost
from saar_router.server._api.model_list import model_routes
from saar_router.server._api.outcomes import outcome_routes
from saar_router.server._api.spend import spend_routes
from saar_router.server._api.stored_responses import stored_response_routes
from saar_router.server._api.token_counts import token_routes
from saar_router.server._dashboard.pages import dashboard_routes


def api_of(path: str) -> Api:
    """Whose envelope an error on this path has."""
    return Api.MESSAGES if path.startswith("/v1/messages") else Api.CHAT


def _as_api_error(request: Request, error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case RequestValidationError():
            fault = error.errors()[0]
            return invalid_request(f"{fault['loc'][-1]}: {fault['msg']}", fault["loc"][-1])
        case HTTPException():
            message = f"{error.detail}: {request.method} {request.scope['path'][:200]}"
            return ApiError(error.status_code, "unknown_route", message)
    return ApiError(503, "memory_unavailable", "The router's memory is unreachable. Retry shortly.")


async def _respond_with_error(request: Request, raised: Exception) -> Response:
    error = _as_api_error(request, raised)
    headers = {"retry-after": error.retry_after} if error.retry_after else None
    body = error.body(api_of(request.scope["path"]))
    return Response(body, error.status, headers, "application/json")


def other_routes(service: ApiHost) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for kind in (ApiError, RequestValidationError, HTTPException, MemoryUnavailable):
        app.add_exception_handler(kind, _respond_with_error)
    for routes in (evidence_routes, model_routes, token_routes, stored_response_routes):
        app.include_router(routes(service))
    app.include_router(spend_routes(service))
    app.include_router(outcome_routes(service))
    app.include_router(budget_routes(service))
    app.include_router(fleet_routes(service))
    app.include_router(dashboard_routes())
    if service.settings.namespace:
        from saar_router.server._api.cluster_routes import cluster_routes

        app.include_router(cluster_routes(service))

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Response:
        return _probe("broken" if service.tasks.broken else None)

    @app.api_route("/ready", methods=["GET", "HEAD"])
    async def ready() -> Response:
        """Redis and the pools are left out: their outage would take every router down at once."""
        if service.draining:
            return _probe("shutting down")
        return _probe(None if service.loaded.ready else "waiting for a configuration")

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(service.metrics.exposition(), media_type=CONTENT_TYPE_LATEST)

    return app


def _probe(problem: str | None) -> Response:
    if problem:
        return JSONResponse({"status": problem}, 503, {"retry-after": "1"})
    return JSONResponse({"status": "ok"})
