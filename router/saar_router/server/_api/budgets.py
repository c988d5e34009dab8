"""GET /v1/budgets: each budget, with what is spent of it."""

import asyncio
from typing import Any

import msgspec
from fastapi import APIRouter, Response

from saar_router.memory._accounts.contract import WHOLE_CALLER
from saar_router.server._api.context import Context
from saar_router.server._api.evidence import json_response
from saar_router.server._api.host import ApiHost


def budget_routes(service: ApiHost) -> APIRouter:
    routes = APIRouter()

    @routes.get("/v1/budgets")
    async def budgets(context: Context) -> Response:
        asker = context.caller

        async def rows_of(caller: str) -> list[dict[str, Any]]:
            user = asker.user if caller == asker.name else WHOLE_CALLER
            balances = await service.limits.balances_of(caller, user)
            return [
                {"caller": caller, "user": whose or None, **msgspec.structs.asdict(balance)}
                for whose, balance in balances.items()
            ]

        callers = sorted(service.limits.balances()) if asker.view is None else [asker.view]
        found = await asyncio.gather(*map(rows_of, callers))
        return json_response({"data": [row for rows in found for row in rows]})

    return routes
