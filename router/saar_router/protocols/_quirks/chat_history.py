"""A chat history as a provider takes it. One that fits already is not decoded again."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Raw
from msgspec.json import Decoder

from saar_router.protocols._call_ids import CallIds, fitting
from saar_router.protocols.requests.chat import _MESSAGES, _Message
from saar_router.protocols.requests.fields import NULL, decode, is_filled
from saar_router.resources._providers import Profile
from saar_router.resources.pool import Api

_Json = dict[str, Any]

_FIELDS = Decoder(list[dict[str, Raw]])
_CALLS = Decoder(list[_Json])
_NOTHING = (NULL, Raw(b'""'), Raw(b"[]"))
# An empty string counts as missing, and a model imitates any words that stand here.
_NO_REASONING = " "
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_AFTER_RESULTS = {"role": "assistant", "content": "I have the results."}
# Kimi K2 stops calling tools when its history holds ids of another form. Hosts rewrite them.
_KIMI_K2 = re.compile(r"kimi-?k2", re.IGNORECASE)
_KIMI_ID = re.compile(r"functions\..+:\d+")


class ChatRules:
    def __init__(self, profile: Profile, model: str) -> None:
        self._profile = profile
        # DeepSeek asks for it on messages without a call too.
        self._wants_reasoning = profile.wants_reasoning_on_calls
        self._is_kimi = not profile.hosted and _KIMI_K2.search(model) is not None
        pattern = profile.call_id_patterns.get(Api.CHAT)
        self._id_pattern = _KIMI_ID if self._is_kimi else pattern and re.compile(pattern)
        self._ids = CallIds(fitting(pattern) if pattern else str)
        self._calls = 0

    def __bool__(self) -> bool:
        profile = self._profile
        return bool(
            self._id_pattern
            or profile.refused_message_fields
            or profile.orders_roles
            or profile.signs_tool_calls
            or self._wants_reasoning
            or not profile.knows_developer_role
        )

    def are_met(self, messages: Sequence[_Message]) -> bool:
        profile = self._profile
        if profile.refused_message_fields or profile.orders_roles:
            return False
        if not profile.knows_developer_role and any(m.role == "developer" for m in messages):
            return False
        if self._id_pattern:
            ids = [m.tool_call_id for m in messages if m.tool_call_id is not None]
            if not all(map(self._id_pattern.fullmatch, ids)):
                return False
        if self._wants_reasoning and any(
            m.reasoning_content in _NOTHING for m in messages if m.role == "assistant"
        ):
            return False
        return not profile.signs_tool_calls or all(
            _is_signed(m.tool_calls) for m in messages if m.tool_calls not in _NOTHING
        )

    def applied(self, history: Raw) -> list[_Json]:
        profile, written = self._profile, list[_Json]()
        last_role, has_begun = "", False
        pairs = zip(decode(_MESSAGES, history, "messages"), decode(_FIELDS, history), strict=True)
        for known, fields in pairs:
            role, message = known.role, dict[str, Any](fields)
            if role == "developer" and not profile.knows_developer_role:
                role = message["role"] = "system"
            if known.tool_calls is not NULL and is_filled(known.tool_calls):
                self._fit_calls(message)
            elif known.tool_call_id is not None:
                message["tool_call_id"] = self._ids.of_result(known.tool_call_id)
            elif profile.orders_roles and role == "assistant" and known.content in _NOTHING:
                continue
            lacks_reasoning = role == "assistant" and known.reasoning_content in _NOTHING
            if self._wants_reasoning and lacks_reasoning:
                stated = message.pop("reasoning", NULL)
                message["reasoning_content"] = _NO_REASONING if stated in _NOTHING else stated
            for name in profile.refused_message_fields:
                message.pop(name, None)
            if profile.orders_roles:
                if role == "system" and has_begun:
                    role = message["role"] = "user"
                if (last_role, role) == ("tool", "user"):
                    written.append(_AFTER_RESULTS)
            written.append(message)
            last_role, has_begun = role, has_begun or role != "system"
        return written

    def _fit_calls(self, message: _Json) -> None:
        profile = self._profile
        # Gemini signs only the first of parallel calls.
        needs_signatures = profile.signs_tool_calls and not _is_signed(message["tool_calls"])
        calls = message["tool_calls"] = decode(_CALLS, message["tool_calls"], "tool_calls")
        self._ids.next_step()
        for call in calls:
            if isinstance(call.get("id"), str):
                call["id"] = self._ids.of_call(call["id"], self._own_id(call))
            if needs_signatures:
                call["extra_content"] = _NO_SIGNATURE
            elif "extra_content" in profile.refused_message_fields:
                call.pop("extra_content", None)
            self._calls += 1

    def _own_id(self, call: _Json) -> str:
        """The id that the pool is known to take, also where an earlier call has it too."""
        given: str = call["id"]
        if not self._is_kimi:
            return "" if self._id_pattern else given
        function = call.get("function")
        name = function.get("name") if isinstance(function, dict) else ""
        return given if _KIMI_ID.fullmatch(given) else f"functions.{name}:{self._calls}"


def _is_signed(calls: Raw) -> bool:
    return b'"thought_signature"' in bytes(calls)
