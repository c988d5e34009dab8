"""Which API a request takes to a pool, and its body as the pool's profile asks for it."""

import re
from typing import Any, cast

import msgspec
from msgspec import Raw

from saar_router.protocols._quirks import histories
from saar_router.protocols._quirks.chat_history import ChatRules
from saar_router.protocols._quirks.fields import SAMPLING, differences, fit_fields
from saar_router.protocols.errors import ApiError
from saar_router.protocols.requests import Request
from saar_router.protocols.requests.chat import _MESSAGES, _Message
from saar_router.protocols.requests.fields import OBJECT, decode
from saar_router.protocols.requests.responses import _MORE_TOOLS, Item
from saar_router.resources._providers import NO_PROFILE
from saar_router.resources.pool import Api, PoolSpec


def api_for(request: Request, spec: PoolSpec) -> Api:
    """A server may have the client's API only in part, and then gets the rest as chat."""
    apis = spec.apis
    if request.api not in apis:
        return apis[0]
    # What refers to a pool's store cannot be translated, so there the pool has the last word.
    if request.state_ids or not (unknown := _unknown_to(spec, request)):
        return request.api
    if request.api is not Api.CHAT and Api.CHAT in apis:
        return Api.CHAT
    message = f"The pool's server does not take {unknown}. Leave it out, or use another pool."
    raise ApiError(400, "untranslatable", message)


def _unknown_to(spec: PoolSpec, request: Request) -> str:
    profile = spec.profile
    if request.size._has_documents and not profile.takes_files:
        return "a `document` or a `file`"
    taken = profile.taken_types.get(request.api)
    if taken and not request._types <= taken:
        return f"the type `{min(map(str, request._types - taken))[:80]}`"
    if profile.only_function_tools and (kind := request._providers_tool()):
        return f"the tool of type `{kind[:80]}`"
    return ""


def passed_body(
    request: Request, changes: dict[str, Any], spec: PoolSpec, *, takes_odd_ids: bool
) -> tuple[bytes, list[str]]:
    """The client's body with these changes, for a pool of its API, and the changed settings."""
    fields: dict[str, Any] = request.fields | changes
    profile, changed = spec.profile, []
    if request._odd_call_ids and not takes_odd_ids:
        fields["messages"] = histories.with_plain_ids(_raw(fields["messages"]))
    if profile is not NO_PROFILE:
        asked = dict(fields)
        fit_fields(fields, request.api, profile, spec.model)
        changed = differences(asked, fields)
        if request.api is Api.CHAT:
            is_as_read = "messages" not in changes
            known = cast(list[_Message], request.history.entries) if is_as_read else None
            _fit_chat(fields, ChatRules(profile, spec.model), known)
        elif request.api is Api.RESPONSES:
            _fit_input(fields, request, spec)
    return msgspec.json.encode(fields), changed


def translated_body(
    request: Request, body: bytes, api: Api, spec: PoolSpec
) -> tuple[bytes, list[str]]:
    """`body` is the request's translation. Also gives the settings that it has lost or changed."""
    sampling = {name: value for name, value in request.fields.items() if name in SAMPLING}
    if spec.profile is NO_PROFILE and not sampling:
        return body, []
    fields: dict[str, Any] = OBJECT.decode(body)
    asked = sampling | fields
    if spec.profile is NO_PROFILE:
        return body, differences(asked, fields)
    fit_fields(fields, api, spec.profile, spec.model)
    changed = differences(asked, fields)
    if api is Api.CHAT:
        _fit_chat(fields, ChatRules(spec.profile, spec.model), None)
    return msgspec.json.encode(fields), changed


def _fit_chat(fields: dict[str, Any], rules: ChatRules, known: list[_Message] | None) -> None:
    if rules:
        history = _raw(fields["messages"])
        if not rules.are_met(known or decode(_MESSAGES, history, "messages")):
            fields["messages"] = rules.applied(history)


def _fit_input(fields: dict[str, Any], request: Request, spec: PoolSpec) -> None:
    if _MORE_TOOLS in request._types and not spec.profile.takes_tools_in_input:
        fields |= histories.with_tools_at_the_top(_raw(fields["input"]), fields.get("tools"))
    # The ids of a stored response are the pool's own.
    if (pattern := spec.profile.call_id_patterns.get(Api.RESPONSES)) and not request.state_ids:
        ids = {item.call_id for item in cast(list[Item], request.history.entries) if item.call_id}
        if not all(map(re.compile(pattern).fullmatch, ids)):
            fields["input"] = histories.with_fitting_call_ids(_raw(fields["input"]), pattern)


def _raw(value: Any) -> Raw:
    return value if isinstance(value, Raw) else Raw(msgspec.json.encode(value))
