"""`GET /v1/spend`."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from saar_router._spend.contract import MAX_SUMS, Question, SpendUnavailable, Sums
from saar_router._spend.questions import read_question
from saar_router._spend.report import as_csv, as_json
from saar_router._spend.spend import Spend
from saar_router._spend.threads import in_report_thread
from saar_router.protocols.errors import ApiError, invalid_request
from saar_router.server._api.context import Context
from saar_router.server._api.host import ApiHost


def spend_routes(service: ApiHost) -> APIRouter:
    routes = APIRouter()

    @routes.get("/v1/spend")
    async def spend(
        context: Context,
        by: Annotated[list[str] | None, Query()] = None,
        first: Annotated[str, Query(alias="from")] = "",
        last: Annotated[str, Query(alias="to")] = "",
        form: Annotated[Literal["json", "csv"], Query(alias="format")] = "json",
    ) -> Response:
        today = datetime.now(UTC).date()
        question = read_question(by or (), first, last, context.caller.view, today)
        sums = await _sums(service.spend, question)
        if form == "json":
            body = await in_report_thread(as_json, question, sums, service.spend.lasting)
            return Response(body, media_type="application/json")
        file = f'attachment; filename="spend-{question.first}-to-{question.last}.csv"'
        body = await in_report_thread(as_csv, question, sums)
        return Response(body, headers={"content-disposition": file}, media_type="text/csv")

    return routes


async def _sums(spend: Spend, question: Question) -> Sums:
    try:
        sums = await spend.sums(question)
    except SpendUnavailable:
        store = "database" if spend.lasting else "memory"
        message = f"The router's {store} is unavailable. Retry shortly."
        raise ApiError(503, f"{store}_unavailable", message) from None
    if len(sums) > MAX_SUMS:
        raise invalid_request(f"The report has over {MAX_SUMS:,} rows. Ask for fewer days.", "by")
    return sums
