"""Who a request comes from, by its API key or its JWT."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from saar_router.protocols.errors import ApiError
from saar_router.resources import _caller
from saar_router.server._callers.access import ApiKeys, Caller, _credentials
from saar_router.server._callers.users import with_stated_user

if TYPE_CHECKING:
    from saar_router.server._callers.tokens import Tokens


async def sign_in(
    headers: Mapping[str, str],
    api_keys: ApiKeys | None,
    tokens: "Tokens | None",
    callers: Mapping[str, _caller.Caller] | None,
) -> Caller:
    """Keys come first, since one may look like a JWT. `callers` is None until they are loaded."""
    refusal = None
    if api_keys is not None:
        try:
            return with_stated_user(api_keys.caller(headers), headers)
        except ApiError as error:
            if tokens is None or error.status != 401:
                raise
    for token in dict.fromkeys(_credentials(headers)):
        if tokens and token.count(".") == 2:
            if callers is None:
                raise not_ready()
            try:
                return await tokens.caller(token, callers)
            except ApiError as error:
                refusal = refusal or error
    wanted = "JWT" if api_keys is None else "API key or JWT"
    message = f"Send a valid {wanted}, as a Bearer token or in x-api-key."
    raise refusal or ApiError(401, "invalid_api_key", message)


def not_ready() -> ApiError:
    return ApiError(503, "not_ready", "The router has no configuration yet. Retry shortly.")
