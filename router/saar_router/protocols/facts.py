"""A request and its headers as the facts that the policy reads."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from saar_router.policy.turn import Turn
from saar_router.protocols.boilerplate import AFTER_COMPACTION
from saar_router.protocols.errors import invalid_request
from saar_router.protocols.identity import Identity, family_of
from saar_router.protocols.requests import Request
from saar_router.protocols.requests._newest_input import brings_image
from saar_router.protocols.side_requests import side_request


def read_turn(
    request: Request, identity: Identity, headers: Mapping[str, str], caller: str
) -> Turn:
    history, root = request.history, identity.parent_id or identity.session_id
    return Turn(
        model=request.model,
        api=request.api,
        caller=caller,
        headers=headers,
        subagent=identity.subagent,
        family=family_of(caller, root) if root else "",
        side_request=side_request(request, identity, headers),
        user_text=history.latest_words,
        stated_demand=_stated_demand(headers.get("x-saar-demand", "").strip()),
        activity=history.activity,
        context_tokens=request.context_tokens,
        history_tokens=request.history_tokens,
        max_output_tokens=request.max_output_tokens,
        has_tools=request.has_tools,
        has_images=request.size.has_images,
        brings_image=partial(brings_image, request) if request.size.has_images else bool,
        reasoning_effort=request.reasoning_effort,
        has_tool_results=bool(history.result_ids),
        has_stored_state=bool(request.state_ids),
        has_sealed_state=request.sealed_state is not None,
        has_signed_reasoning=request.has_signed_reasoning,
        resumes_work=not history.result_ids
        and (history.tail_starts_with(AFTER_COMPACTION) or history.ends_in_reminder),
    )


def _stated_demand(header: str) -> float | None:
    if not header:
        return None
    with suppress(ValueError):
        if 0 <= (demand := float(header)) <= 1:
            return demand
    raise invalid_request("The header x-saar-demand must be a number from 0 to 1, such as 0.8.")
