"""`POST /v1/feedback` and `GET /v1/outcomes`."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response

from saar_router._outcomes.outcomes import AmbiguousSession, OutcomesUnavailable
from saar_router._outcomes.record import credited
from saar_router._outcomes.report import GROUPS, USUAL_DAYS, report
from saar_router.protocols._report_query import read_groups, read_period
from saar_router.protocols.errors import ApiError, invalid_request
from saar_router.protocols.identity import FAMILY_LENGTH, family_of
from saar_router.protocols.requests.fields import MAX_IDENTIFIER_LENGTH
from saar_router.server._api.context import Context
from saar_router.server._api.evidence import json_response
from saar_router.server._api.host import ApiHost
from saar_router.server._callers.access import Caller

_MOST_BODY_BYTES = 16_384
_REPLAY_ID = re.compile(r"[0-9a-f]{37}")
_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_IDENTIFIER_LENGTH)]


class _Feedback(msgspec.Struct):
    session_id: _Id | None = None
    replay_id: _Id | None = None
    success: bool | None = None
    score: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None


def outcome_routes(service: ApiHost) -> APIRouter:
    routes = APIRouter()

    @routes.post("/v1/feedback")
    async def feedback(context: Context) -> Response:
        given = _read_feedback(await context.connection.read_body(_MOST_BODY_BYTES))
        score = float(bool(given.success)) if given.score is None else given.score
        sessions, view = _sessions_meant(service, given, context.caller), context.caller.view
        with _answering(service):
            record = await service.outcomes.rate(sessions, score, view) if sessions else None
        if record is None:
            message = "No session has this id: it is unknown, has expired or is another caller's."
            raise ApiError(404, "session_not_found", message)
        part = credited(record.parts)
        credit = {"decision": part.decision if part else "", "pool": part.pool if part else ""}
        return json_response({"object": "feedback", "score": score, **credit})

    @routes.get("/v1/outcomes")
    async def outcomes(
        context: Context,
        by: Annotated[list[str] | None, Query()] = None,
        first: Annotated[str, Query(alias="from")] = "",
        last: Annotated[str, Query(alias="to")] = "",
    ) -> Response:
        groups = read_groups(by or (), GROUPS) or ("decision", "pool")
        start, end = read_period(first, last, _today())
        start = start or _days_up_to(end, USUAL_DAYS)
        with _answering(service):
            entries = await service.outcomes.sums(start, end)
        table = service.loaded.table
        # Summing a month of a large site would stall the streams.
        body = await asyncio.to_thread(report, entries, groups, table, context.caller.view)
        lasting = bool(service.settings.database_url)
        return json_response(
            {"object": "list", "from": start, "to": end, "lasting": lasting, **body}
        )

    return routes


def _today() -> date:
    return datetime.now(UTC).date()


def _days_up_to(last: date, days: int) -> date:
    return last - min(timedelta(days - 1), last - date.min)


def _read_feedback(body: bytes) -> _Feedback:
    try:
        given = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=_Feedback)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        example = '{"session_id": "abc", "success": true}'
        raise invalid_request(f"{error}. Send JSON such as {example}.") from None
    if (given.session_id is None) == (given.replay_id is None):
        raise invalid_request("Give exactly one of session_id and replay_id.", "session_id")
    if (given.success is None) == (given.score is None):
        message = "Give exactly one of success, true or false, and score, from 0 to 1."
        raise invalid_request(message, "success")
    return given


def _sessions_meant(service: ApiHost, given: _Feedback, caller: Caller) -> list[str]:
    """The names under which the session may be on record."""
    if given.session_id is None:
        replay_id = (given.replay_id or "").strip()
        return [replay_id[-FAMILY_LENGTH:]] if _REPLAY_ID.fullmatch(replay_id) else []
    owners = [caller.name]
    if caller.name and caller.admin:
        keyed = service.loaded.api_keys.names if service.loaded.api_keys else ()
        owners += {"", *keyed, *service.loaded.configuration.callers} - {caller.name}
    return [family_of(owner, given.session_id.strip()) for owner in owners]


@contextmanager
def _answering(service: ApiHost) -> Iterator[None]:
    try:
        yield
    except AmbiguousSession:
        message = "Several callers have a session of this id. Give a replay_id."
        raise invalid_request(message, "session_id") from None
    except OutcomesUnavailable:
        store = "database" if service.settings.database_url else "memory"
        message = f"The router's {store} is unavailable. Retry shortly."
        raise ApiError(503, f"{store}_unavailable", message) from None
