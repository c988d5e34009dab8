"""Sign-in with JWTs. No message here repeats any part of a token."""

import time
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

import jwt
from cachetools import LRUCache

from saar_router.protocols.errors import ApiError
from saar_router.resources import _caller
from saar_router.server._callers.access import Caller
from saar_router.server._callers.claims import matching_caller
from saar_router.server._callers.issuer import ALGORITHMS, RETRY_SECONDS, Issuer
from saar_router.server._callers.users import MAX_USER_LENGTH, is_user_name

MAX_TOKEN_CHARACTERS = 32 * 1024
CLOCK_SKEW_SECONDS = 60
"""How far the issuer's clock may run ahead. A token's expiry gets no such allowance."""
REMEMBERED_TOKENS = 20_000

_ASYMMETRIC = [algorithm for family in ALGORITHMS.values() for algorithm in family]
_EXPIRED = "has expired. Fetch a new one"
_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: _EXPIRED,
    jwt.ImmatureSignatureError: "is not valid yet",
    jwt.InvalidAudienceError: "is for another audience than this router's --jwt-audience",
    jwt.InvalidIssuerError: "is from another issuer than this router's --jwt-issuer",
}


class _Verified(NamedTuple):
    caller: Caller
    expires: int


class Tokens:
    def __init__(
        self, issuer: Issuer, audience: str, clock: Callable[[], float] = time.time
    ) -> None:
        self._issuer = issuer
        self._audience = audience
        self._clock = clock
        self._verified: LRUCache[bytes, _Verified] = LRUCache(REMEMBERED_TOKENS)
        self._keys: object = None
        self._callers: object = None

    async def caller(self, token: str, callers: Mapping[str, _caller.Caller]) -> Caller:
        if len(token) > MAX_TOKEN_CHARACTERS:
            raise _refusal(f"is longer than {MAX_TOKEN_CHARACTERS:,} characters")
        digest = sha256(token.encode()).digest()
        verified = self._remembered(callers).get(digest)
        if verified is None:
            claims = await self._claims(token)
            name = matching_caller(claims, callers.values())
            if name is None:
                message = "The token is valid, but its claims match no Caller's spec.claims."
                raise ApiError(403, "no_matching_caller", message)
            verified = _Verified(Caller(name, admin=False, user=claims["sub"]), int(claims["exp"]))
            self._remembered(callers)[digest] = verified
        if verified.expires <= self._clock():
            raise _refusal(_EXPIRED)
        return verified.caller

    def _remembered(self, callers: object) -> LRUCache[bytes, _Verified]:
        """What was verified holds only for the keys and the Callers of that time."""
        if self._keys is not self._issuer.keys or self._callers is not callers:
            self._verified = LRUCache(REMEMBERED_TOKENS)
            self._keys, self._callers = self._issuer.keys, callers
        return self._verified

    async def _claims(self, token: str) -> dict[str, Any]:
        issuer = self._issuer
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in _ASYMMETRIC:
                raise _refusal("must be signed with an asymmetric algorithm, such as RS256")
            if claims := self._decode(token, header):
                return claims
            await issuer.look_for_new_keys()
            if claims := self._decode(token, header):
                return claims
        except jwt.MissingRequiredClaimError as error:
            raise _refusal(f"lacks the claim {error.claim}") from None
        except (jwt.PyJWTError, ValueError, RecursionError) as error:
            raise _refusal(_CAUSES.get(type(error), "is malformed")) from None
        if issuer.is_down and all(key.id != header.get("kid") for key in issuer.keys):
            message = "The router cannot fetch the identity provider's signing keys. Retry shortly."
            raise ApiError(503, "issuer_unavailable", message, retry_after=str(RETRY_SECONDS))
        raise _refusal("is signed with none of the keys that the issuer publishes")

    def _decode(self, token: str, header: dict[str, Any]) -> dict[str, Any] | None:
        """None if no known key has signed it."""
        for key in self._issuer.keys:
            if header.get("kid", key.id) == key.id and header["alg"] in key.algorithms:
                try:
                    claims = jwt.decode(
                        token,
                        key.public,
                        key.algorithms,
                        options={"require": ["exp", "sub"]},
                        audience=self._audience,
                        issuer=self._issuer.url,
                        leeway=CLOCK_SKEW_SECONDS,
                    )
                except (jwt.InvalidSignatureError, jwt.InvalidKeyError):
                    continue
                if not (claims["sub"] and is_user_name(claims["sub"])):
                    raise _refusal(f"needs a sub of 1 to {MAX_USER_LENGTH} printable characters")
                return claims
        return None


def _refusal(cause: str) -> ApiError:
    return ApiError(401, "invalid_token", f"The token {cause}.")
