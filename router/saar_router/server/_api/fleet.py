"""`GET /v1/fleet`."""

from fastapi import APIRouter, Response

from saar_router.server._api.context import Context
from saar_router.server._api.evidence import json_response
from saar_router.server._api.host import ApiHost
from saar_router.server._dashboard.fleet.report import FleetReport


def fleet_routes(service: ApiHost) -> APIRouter:
    routes = APIRouter()

    @routes.get("/v1/fleet")
    async def fleet(context: Context) -> Response:
        watch = service.watch
        current = await watch.current()
        report = FleetReport(watch, current, service.dispatcher, service.needs, context.caller)
        return json_response(report.view())

    return routes
