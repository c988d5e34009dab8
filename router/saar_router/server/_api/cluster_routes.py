"""What a router in a cluster tells the operator, and a replica that wants to stop."""

import hmac
import os
from contextlib import suppress

import msgspec
from fastapi import APIRouter, Request, Response

from saar_router._outcomes.headlines import Headlines
from saar_router.cluster._contract.names import DRAIN_PATH, NEED_PATH, REPORT_PATH, TOKEN_VARIABLE
from saar_router.cluster._contract.report import NeedReport, Report
from saar_router.memory._sessions.contract import MemoryUnavailable
from saar_router.protocols._faults import OF_THE_ACCOUNT
from saar_router.protocols.errors import ApiError
from saar_router.server._api.census import Census
from saar_router.server._api.host import ApiHost


def cluster_routes(service: ApiHost) -> APIRouter:
    routes = APIRouter()
    headlines = Headlines(service.outcomes)
    token = os.environ.get(TOKEN_VARIABLE, "").strip()

    def admit_operator(request: Request) -> None:
        given = request.headers.get("authorization", "").encode()
        has_token = hmac.compare_digest(given, f"Bearer {token}".encode())
        if not (has_token if token else service.loaded.admits_anyone):
            message = f"Give the operator and the routers the same {TOKEN_VARIABLE}."
            raise ApiError(401, "invalid_cluster_token", message)

    @routes.get(REPORT_PATH)
    async def report(request: Request, traffic: bool = False, pool: str = "") -> Response:
        admit_operator(request)
        census = Census(service)
        loaded = service.loaded.configuration.resources()
        answer = Report(
            generations={each.metadata.uid or "": each.metadata.generation or 0 for each in loaded},
            healthy_replicas={
                name: sum(replica.healthy for replica in each.replicas)
                for name, each in service.fleet.pools.items()
            },
            refusing={
                name: each.replicas[0].pause_cause
                for name, each in service.fleet.pools.items()
                if each.replicas and all(r.pause_cause in OF_THE_ACCOUNT for r in each.replicas)
            },
            adapters=census.adapters(),
        )
        with suppress(MemoryUnavailable):
            if traffic:
                answer.traffic = await census.traffic(await headlines.by_decision())
            if pool in service.fleet.pools:
                answer.replicas = await census.replicas(service.fleet.pools[pool])
        return Response(msgspec.json.encode(answer), media_type="application/json")

    @routes.get(NEED_PATH)
    async def need(request: Request) -> Response:
        admit_operator(request)
        answer = NeedReport(service.needs.of_pools())
        return Response(msgspec.json.encode(answer), media_type="application/json")

    @routes.get(DRAIN_PATH + "/{pod_uid}")
    async def drain(pod_uid: str) -> dict[str, bool]:
        """Takes no key, since a model's pod must hold none. It tells one bit, for a known UID."""
        if not service.loaded.ready:
            raise ApiError(503, "not_ready", "The router has no configuration yet.")
        try:
            return {"drained": await Census(service).has_drained(pod_uid)}
        except MemoryUnavailable:
            return {"drained": False}

    return routes
