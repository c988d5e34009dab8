"""A pool's error, read from its body and put in the form that the client knows."""

import math
import re
from codecs import BOM_UTF8
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.json import Decoder

from saar_router.protocols._faults import Fault, fault_of
from saar_router.protocols._waits import seconds_in
from saar_router.protocols.errors import CONTEXT_OVERFLOW, ApiError
from saar_router.resources.pool import Api

_MAX_MESSAGE_CHARACTERS = 2000
_DOCUMENT: Decoder[dict[str, Any] | list[Any]] = Decoder(dict[str, Any] | list[Any])
_WINDOW = re.compile(
    r"(?:context length(?: is| of)?|max_model_len(?:=max_total_tokens)?|context size"
    r"|maximum (?:model length of|allowed length|prompt length is|number of tokens allowed)"
    r"|model token limit|configured limit of|Max input tokens|too large for model with|>)"
    r"[ =(:]*(\d{1,9})"
)
_PROMPT_SIZE = re.compile(r"(?<!tokens=)\b\d{1,9}\b(?! output)")
_STATUS_OF_CODE = {
    **dict.fromkeys((CONTEXT_OVERFLOW, "content_filter", "data_residency_mismatch"), 400),
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "slow_down"), 429),
    **dict.fromkeys(("insufficient_quota", "too_many_requests"), 429),
    **dict.fromkeys(("overloaded_error", "server_is_overloaded"), 503),
}
# Responses has a dozen codes for a bad image, and adds one with each new policy.
_CODE_OF_THE_REQUEST = re.compile(r"^invalid_|image|policy")


class PoolError(ApiError):
    def __init__(
        self,
        api: Api | None,
        body: bytes,
        status: int | None = None,
        retry_after: str | None = None,
        wait_seconds: float | None = None,
    ) -> None:
        """A client of `api` may get `body` as it is. An error event has no `status`."""
        document = _document(body)
        if isinstance(document, list):  # Gemini
            api, document = None, next(iter(_objects(document)), {})
        if isinstance(failed := document.get("response"), dict) and "error" not in document:
            api, document = None, {"error": failed.get("error")}
        inner = document.get("error")
        error = inner if isinstance(inner, dict) else document
        text = error.get("message") or inner or document.get("detail") or document.get("Message")
        message = _text(text or body.decode(errors="replace").strip() or "The pool gave no reason.")
        details = [*_objects(error.get("details")), *_objects(error.get("metadata"))]
        # OpenRouter says only "Provider returned error", and keeps that provider's words aside.
        message = " ".join([message, *_stated(details, "raw")])
        code, param = error.get("code"), error.get("param")
        self.wait_seconds = wait_seconds
        """How long the pool asked to be left alone."""
        for delay in _stated(details, "retryDelay") if wait_seconds is None else ():
            self.wait_seconds = seconds_in(delay, 0)
        if retry_after is None and self.wait_seconds:
            retry_after = str(math.ceil(self.wait_seconds))
        super().__init__(
            status or _status_of(error),
            code if isinstance(code, str) else "pool_error",
            message[:_MAX_MESSAGE_CHARACTERS],
            param=param if isinstance(param, str) else None,
            retry_after=retry_after,
        )
        self.asked_wait = retry_after
        codes = _stated([error], "code", "type", "status")
        codes += _stated(details, "reason", "error_code")
        self.fault = fault_of(self.status, {each.lower() for each in codes}, self.message)
        self.is_overflow = self.fault is Fault.OVERFLOW
        self.refuses_key = self.fault is Fault.KEY
        is_enveloped = error is inner and isinstance(error.get("message"), str)
        is_enveloped &= isinstance(error.get("type"), str)
        is_enveloped &= api is not Api.MESSAGES or document.get("type") == "error"
        self._original = {api: body} if is_enveloped else {}

    @property
    def window(self) -> int | None:
        """The context length that an overflow's message names."""
        found = _WINDOW.search(self.message)
        return int(found[1]) if found else None

    @property
    def asked_tokens(self) -> int | None:
        """The size that an overflow's message names."""
        window = self.window
        sizes = map(int, _PROMPT_SIZE.findall(self.message))
        return next((size for size in sizes if window and size > window), None)

    def body(self, api: Api) -> bytes:
        return self._original.get(api) or super().body(api)


def _text(value: object) -> str:
    with suppress(RecursionError):
        return str(value)
    return "The pool's reason is nested too deeply to show."


def _document(body: bytes) -> dict[str, Any] | list[Any]:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _DOCUMENT.decode(body.removeprefix(BOM_UTF8))
    return {}


def _objects(value: object) -> list[dict[str, Any]]:
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, dict)]


def _stated(objects: list[dict[str, Any]], *names: str) -> list[str]:
    return [each[name] for each in objects for name in names if isinstance(each.get(name), str)]


def _status_of(error: dict[str, Any]) -> int:
    if re.fullmatch(r"[45][0-9][0-9]", code := _text(error.get("code"))):
        return int(code)
    for name in _stated([error], "code", "type"):
        if name in _STATUS_OF_CODE or _CODE_OF_THE_REQUEST.search(name):
            return _STATUS_OF_CODE.get(name, 400)
    return 502
