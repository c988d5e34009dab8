"""Errors in the envelope of the API that was called."""

from typing import Any

import msgspec

from saar_router.resources.pool import Api

CONTEXT_OVERFLOW = "context_length_exceeded"
INSUFFICIENT_QUOTA = "insufficient_quota"
"""A 429 that waiting does not cure. Codex stops on its type, Claude Code on x-should-retry."""

_MESSAGES_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        param: str | None = None,
        retry_after: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.param = param
        # Codex gives up at once on a 429 that has no Retry-After.
        self.retry_after = retry_after or ("1" if status in (429, 503, 529) else None)

    def envelope(self, api: Api) -> dict[str, Any]:
        if api is Api.MESSAGES:
            types, server_type = _MESSAGES_TYPES, "api_error"
        else:
            types, server_type = _OPENAI_TYPES, "server_error"
        kind = types.get(self.status, "invalid_request_error" if self.status < 500 else server_type)
        if self.code == INSUFFICIENT_QUOTA and api is not Api.MESSAGES:
            kind = INSUFFICIENT_QUOTA
        error: dict[str, str | None] = {"type": kind, "code": self.code, "message": self.message}
        if api is not Api.MESSAGES:
            error["param"] = self.param
        if api is Api.MESSAGES or self.code == CONTEXT_OVERFLOW:
            return {"type": "error", "error": error}
        return {"error": error}

    def body(self, api: Api) -> bytes:
        return msgspec.json.encode(self.envelope(api))

    def event(self, api: Api) -> bytes:
        """The server-sent event that ends a broken stream."""
        if api is Api.CHAT:
            return b"data: " + msgspec.json.encode(self.envelope(api)) + b"\n\n"
        data = self.envelope(api)
        if api is Api.RESPONSES:
            # The reference puts the fields at the top; the SDKs raise only on a nested `error`.
            data |= {"type": "error", "code": self.code, "message": self.message, "param": None}
            data["sequence_number"] = 0
        return b"event: error\ndata: " + msgspec.json.encode(data) + b"\n\n"


def invalid_request(message: str, param: str | None = None) -> ApiError:
    return ApiError(400, "invalid_request", message, param=param)


def context_overflow(tokens: int, limit: int) -> ApiError:
    """Claude Code, Codex and opencode compact on this code and wording."""
    message = f"prompt is too long: {max(tokens, limit + 1)} tokens > {limit} maximum"
    return ApiError(400, CONTEXT_OVERFLOW, message)
