"""A pool's error, read from its body and put in the form that the client knows."""

import re
from codecs import BOM_UTF8
from contextlib import suppress
from typing import Any

import msgspec

from saar_router.protocols.errors import CONTEXT_OVERFLOW, ApiError
from saar_router.resources.pool import Api

_MAX_MESSAGE_CHARACTERS = 2000
_OVERFLOW = re.compile(
    r"maximum context length|exceeds the max_model_len|cannot be greater than max_model_len"
    r"|exceeds the available context size|prompt is too long|exceeds the context window"
    r"|exceed context limit|longer than the maximum model length",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:maximum context length(?: is)?|max_model_len(?:=max_total_tokens)?|context size"
    r"|maximum model length of|>)[ =(]*(\d{1,9})"
)
_PROMPT_SIZE = re.compile(r"(?<!tokens=)\b\d{1,9}\b(?! output)")
# A 403 can also refuse one request's content, which says nothing about the pool.
_ABOUT_THE_KEY = re.compile(r"api.?key|credential|security token|authenticat", re.IGNORECASE)
_STATUS_OF_TYPE = {
    CONTEXT_OVERFLOW: 400,
    "content_filter": 400,
    "invalid_image": 400,
    "invalid_image_url": 400,
    "invalid_prompt": 400,
    "invalid_request_error": 400,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 503,
}


class PoolError(ApiError):
    def __init__(
        self,
        api: Api | None,
        body: bytes,
        status: int | None = None,
        retry_after: str | None = None,
    ) -> None:
        """A client of `api` may get `body` as it is. An error event has no `status`."""
        document = _document(body)
        if isinstance(failed := document.get("response"), dict) and "error" not in document:
            api, document = None, {"error": failed.get("error")}
        inner = document.get("error")
        error = inner if isinstance(inner, dict) else document
        text = error.get("message") or inner or document.get("detail")
        message = _text(text or body.decode(errors="replace").strip() or "The pool gave no reason.")
        code, param = error.get("code"), error.get("param")
        if status is None:
            stated = code if isinstance(code, int) and 400 <= code < 600 else None
            kind = _STATUS_OF_TYPE.get(_text(code)) or _STATUS_OF_TYPE.get(_text(error.get("type")))
            status = stated or kind or 502
        super().__init__(
            status,
            code if isinstance(code, str) else "pool_error",
            message[:_MAX_MESSAGE_CHARACTERS],
            param=param if isinstance(param, str) else None,
            retry_after=retry_after,
        )
        self.asked_wait = retry_after
        # Some vLLM revisions answer an overflow on Messages with 500.
        self.is_overflow = status in (400, 413, 422, 500, 502) and (
            code == CONTEXT_OVERFLOW or _OVERFLOW.search(self.message) is not None
        )
        self.refuses_key = status == 401 or (
            status == 403 and _ABOUT_THE_KEY.search(self.message) is not None
        )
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


def _document(body: bytes) -> dict[str, Any]:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return msgspec.json.decode(body.removeprefix(BOM_UTF8), type=dict[str, Any])
    return {}
