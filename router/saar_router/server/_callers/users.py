"""The person behind a caller's request."""

from collections.abc import Mapping

from saar_router.protocols.errors import invalid_request
from saar_router.server._callers.access import Caller

USER_HEADER = "x-saar-user"
MAX_USER_LENGTH = 256


def is_user_name(name: str) -> bool:
    return len(name) <= MAX_USER_LENGTH and name.isprintable()


def with_stated_user(caller: Caller, headers: Mapping[str, str]) -> Caller:
    """Whoever holds a key can state any user."""
    if not (user := headers.get(USER_HEADER, "").strip()):
        return caller
    if not is_user_name(user):
        raise invalid_request(
            f"{USER_HEADER} may have at most {MAX_USER_LENGTH} characters, all of them printable."
        )
    return caller._replace(user=user)
